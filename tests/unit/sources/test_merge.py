from fancydns.model.contribution import Contribution
from fancydns.model.objects import Origin, parse_object
from fancydns.model.problems import Problem, Shadowed
from fancydns.sources.merge import merge


def group(name, tier, location, **spec):
    document = {
        "apiVersion": "fancydns.io/v1",
        "kind": "ClientGroup",
        "metadata": {"name": name},
        "spec": spec,
    }
    return parse_object(document, Origin(tier, location))


def test_local_objects_shadow_the_clusters_whole():
    cluster = Contribution((group("a", "cluster", "dns"), group("b", "cluster", "dns")), (Problem("bad"),))
    bundles = Contribution((group("a", "bundle", "1.yaml", enabled=False), group("a", "bundle", "2.yaml")))
    merged = merge([cluster, bundles, Contribution((group("z", "inline", "config.yaml"),))])
    assert [(found.name, found.origin.location) for found in merged.objects] == [
        ("z", "config.yaml"),
        ("a", "1.yaml"),
        ("b", "dns"),
    ]
    assert merged.shadowed == tuple(
        Shadowed("ClientGroup/a", loser, "ClientGroup/a", "1.yaml") for loser in ("2.yaml", "cluster:dns")
    )
    assert merged.problems == (Problem("bad"),)
