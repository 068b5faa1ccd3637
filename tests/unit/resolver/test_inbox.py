from fancydns.resolver.inbox import Inbox


def test_a_burst_of_changes_makes_one_rebuild():
    inbox = Inbox()
    for _ in range(1000):
        inbox.changed()
    assert [inbox.take(5), inbox.take(0.1)] == ["rebuild", "idle"]


def test_a_reload_and_a_stop_come_in_order():
    inbox = Inbox()
    request = inbox.reload()
    inbox.stop()
    assert [inbox.take(5), inbox.take(5)] == [request, "stop"]
