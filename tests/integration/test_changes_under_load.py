from tests.lab.load import steady_load
from tests.lab.objects import document
from tests.lab.waiting import wait_for


def edited(number):
    return document("AddressOverride", "edited", names=["edited.test"], addresses=[f"10.1.0.{number}"])


def test_reloads_and_object_edits_lose_no_query(kube, start_resolver, start_upstream, tmp_path):
    first, second = (start_upstream("cached.test A 10.2.0.1", "uncached.test 0 A 10.2.0.2") for _ in range(2))
    kube.apply(edited(0))
    config = {"upstreams": [first.address], "kubernetes": {"kubeconfig": kube.kubeconfig()}}
    resolver = start_resolver(config, [document("DomainRule", "ads", action="block", domains=["ads.test"])])
    questions = ["cached.test A", "uncached.test A", "edited.test A", "ads.test A"]

    with (
        steady_load(resolver.port, questions, tmp_path, 400) as udp,
        steady_load(resolver.port, questions, tmp_path, 100, "tcp") as tcp,
    ):
        for number in range(1, 201):
            kube.apply(edited(number))
            wait_for(lambda n=number: resolver.values("edited.test") == [f"10.1.0.{n}"], "the edit")
            if number % 4 == 0:
                odd = number // 4 % 2
                resolver.reload(
                    {
                        "upstreams": [(second if odd else first).address],
                        "dns": {"batching": not odd},
                        "blocklist": {"ttl": number},
                    }
                )

    assert resolver.log.count("reloaded") == 50
    for load in (udp, tcp):
        assert load.sent > 200
        assert (load.lost, load.rcodes) == (0, {"NOERROR"})
