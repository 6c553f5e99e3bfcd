from tests.soak.chaos import Plan, soak


async def test_caches_indexes_and_subscribers_equal_a_fresh_list_through_faults(cluster, namespace):
    plan = Plan(
        seed=1,
        events=1000,
        reconnects=12,
        rounds=4,
        names=40,
        writes_per_round=300,
        rounds_per_restart=4,
    )
    chaos = await soak(cluster, namespace, plan)  # which compares after every round
    assert chaos.faults["restart"]
    assert chaos.counts["relists"]
    assert chaos.counts["merged"]
