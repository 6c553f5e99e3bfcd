"""A custom kind with maps, keyed lists, defaults and a secret."""

import ktrio
from ktrio.models import crd_for, field


class Seat(ktrio.Model):
    name: str
    tags: dict[str, str] = field()
    rank: int = 5


class Access(ktrio.Model):
    hosts: dict[str, str] = field()


class TeamSpec(ktrio.Model):
    image: str | None = None
    replicas: int = 1
    owners: dict[str, str] = field()
    seats: list[Seat] = field(list_keys=["name"])
    zones: list[str] = field(list_type="set")
    access: Access | None = None
    colour: str | None = field(default=None, pattern="^[a-z]+$")
    password: str | None = field(default=None, secret=True, pattern="^[a-z]+$")
    pin: int | None = field(default=None, secret=True, maximum=99)


class TeamStatus(ktrio.Model):
    members: dict[str, str]
    phase: str | None = field(default=None, max_length=5)


class Team(ktrio.Resource, api_version="writes.example.com/v1"):
    spec: TeamSpec = field()
    status: TeamStatus = field()


async def serve_teams(client):
    await ktrio.apply_all(client, [crd_for(Team)], field_manager="tests")
    return client.resource(Team)


def named(name, **fields):
    return {"metadata": {"name": name}, **fields}
