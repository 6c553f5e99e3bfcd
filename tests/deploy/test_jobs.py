import pytest
import trio

import ktrio
from tests.testing.pods import local, said


def job(*containers, init=(), **spec):
    pod = {"restartPolicy": "Never", "containers": containers, "initContainers": init}
    return {"metadata": {"name": "migrate"}, "spec": {"template": {"spec": pod}, **spec}}


async def test_every_line_comes_before_the_job_is_returned(node_client):
    lines = []
    body = job(local("seq 20000"), init=[local(r"printf 'a\tb\033[2J\n'", name="init")])
    done = await ktrio.run_job(node_client.resource("jobs"), body, on_line=lines.append)
    assert done.status.succeeded == 1
    assert [str(line) for line in lines if line.container == "init"] == ["a\tb\\x1b[2J"]
    assert [int(line.text) for line in lines if line.container == "c"] == list(range(1, 20001))


@pytest.mark.needs_server(1, 29)
async def test_a_failure_comes_after_the_lines_of_every_pod(node_client):
    lines = []
    body = job(local("echo trying; exit 3"), backoffLimit=2, completions=2, parallelism=2)
    body["spec"] |= {"completionMode": "Indexed", "backoffLimitPerIndex": 0}
    with pytest.raises(ktrio.WaitFailed, match=r"Job \S+/migrate failed.*exited with code 3"):
        await ktrio.run_job(node_client.resource("jobs"), body, on_line=lines.append)
    assert [line.text for line in lines] == ["trying"] * 2
    assert len({line.pod for line in lines}) == 2


async def test_an_image_that_cannot_be_pulled_fails_it_and_it_stays_off(node_cluster, node_client):
    jobs = node_client.resource("jobs")
    await node_cluster.nodes.set_pullable(node_client.namespace, "typo", False)
    with pytest.raises(ktrio.WaitFailed, match=r"was suspended: the container c .*ImagePull"):
        await ktrio.run_job(jobs, job(said(image="typo")))
    assert (await jobs.get("migrate")).spec.suspend


async def test_a_cancellation_leaves_the_job_and_its_name_is_then_taken(node_client):
    jobs, body = node_client.resource("jobs"), job(local("echo up; exec sleep 600"))
    with trio.CancelScope() as scope:
        await ktrio.run_job(jobs, body, on_line=lambda line: scope.cancel())
    assert not (await jobs.get("migrate")).spec.suspend
    with pytest.raises(ktrio.AlreadyExists):
        await ktrio.run_job(jobs, body)


async def test_a_job_that_is_deleted_fails(node_client):
    jobs = node_client.resource("jobs")
    with pytest.raises(ktrio.WaitFailed, match="deleted"):
        await ktrio.run_job(
            jobs, job(local("echo up; exec sleep 600")), on_line=lambda line: jobs.delete("migrate")
        )


async def test_only_jobs_are_taken(client):
    with pytest.raises(ValueError, match="not of pods"):
        await ktrio.run_job(client.resource("pods"), job(said()))
