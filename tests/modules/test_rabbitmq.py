"""The rabbitmq functions and states, against what a real node answered.

With SALTERN_TEST_RABBITMQ=1 (`make test-rabbitmq`) they run against a real node instead, and write
new transcripts for tests/support/recorded_programs to /tmp/transcripts.
"""

import os

import pytest
from support import transcripts
from support.converging import converge, refusal
from support.planning import stored_plan
from support.rabbitmq import rabbitmq_node
from support.stand_ins import stand_in  # noqa: F401 - a fixture

from saltern.errors import CommandError

ALL = {"configure": ".*", "write": ".*", "read": ".*"}


@pytest.fixture
def mq(site, monkeypatch, request, tmp_path_factory):
    name = request.node.name.replace("test", "rabbitmq", 1)
    if os.environ.get("SALTERN_TEST_RABBITMQ"):
        with rabbitmq_node(tmp_path_factory.mktemp("rabbitmq"), monkeypatch):
            for _ in transcripts.record(monkeypatch, name):
                yield site
    else:
        for _ in transcripts.play(monkeypatch, name):
            yield site


def test_users(mq):
    user = {"password": "-s3cret é", "tags": "monitoring", "perms": [{"/": [".*", ".*", ".*"]}]}
    assert converge(mq, "rabbitmq_user.present", "ada", **user)["changes"] == {
        "user": {"old": "", "new": "ada"},
        "tags": {"old": [], "new": ["monitoring"]},
        "perms": {"new": {"/": ALL}},
    }
    assert mq.call("rabbitmq.list_users") == {"ada": ["monitoring"], "guest": ["administrator"]}
    assert mq.call("rabbitmq.list_user_permissions", "ada") == {"/": ALL}
    assert "Password Cleared" in mq.call("rabbitmq.clear_password", "ada")
    assert mq.call("rabbitmq.check_password", "ada", "new") is False
    changes = converge(mq, "rabbitmq_user.present", "ada", password="new")["changes"]
    assert changes == {"password": {"old": "", "new": "Set password."}}
    assert converge(mq, "rabbitmq_user.absent", "guest")["changes"]["name"]["old"] == "guest"
    assert mq.call("rabbitmq.list_permissions", "/") == {"ada": ALL}
    assert mq.call("rabbitmq.user_exists", "guest") is False


def test_vhosts(mq):
    policy = {"vhost": "a b", "pattern": "^logs", "definition": '{"max-length": 10}'}
    assert mq.state("rabbitmq_policy.present", "short", test=True, **policy)["result"] is None
    assert mq.call("rabbitmq.policy_exists", "a b", "short") is False
    converge(mq, "rabbitmq_vhost.present", "a b")
    assert mq.call("rabbitmq.list_vhosts") == ["/", "a b"]
    converge(mq, "rabbitmq_policy.present", "short", apply_to="queues", **policy)
    updated = converge(mq, "rabbitmq_policy.present", "short", priority=2, **policy)
    assert updated["changes"]["new"] == ["Priority"]
    assert mq.call("rabbitmq.list_policies", "a b")["a b"]["short"] == {
        "pattern": "^logs",
        "apply_to": "queues",
        "definition": '{"max-length":10}',
        "priority": "2",
    }
    assert converge(mq, "rabbitmq_policy.absent", "short", vhost="a b")["comment"] == "Deleted"
    assert mq.call("rabbitmq.list_queues_vhost", "a b") == {}
    assert converge(mq, "rabbitmq_vhost.absent", "a b")["changes"] == {"old": "a b", "new": ""}
    assert mq.call("rabbitmq.vhost_exists", "a b") is False


def test_federation(mq):
    plugin, uri = "rabbitmq_federation", "amqp://ada:s3cret@127.0.0.1"
    assert converge(mq, "rabbitmq_plugin.enabled", plugin)["changes"]["new"] == plugin
    assert mq.call("rabbitmq.list_enabled_plugins") == [plugin]
    made = converge(mq, "rabbitmq_upstream.present", "paris", uri=uri, max_hops=2)
    assert made["changes"]["new"]["max-hops"] == 2
    assert "s3cret" not in str(made)
    assert uri in mq.call("rabbitmq.list_upstreams")["paris"]
    assert converge(mq, "rabbitmq_upstream.absent", "paris")["changes"]["old"] == "paris"
    assert mq.call("rabbitmq.upstream_exists", "paris") is False
    assert converge(mq, "rabbitmq_plugin.disabled", plugin)["changes"]["old"] == plugin
    assert mq.call("rabbitmq.plugin_is_enabled", plugin) is False
    assert plugin in mq.call("rabbitmq.list_available_plugins")
    assert mq.state("rabbitmq_cluster.joined", "c", host="localhost")["result"] is True
    assert mq.state("rabbitmq_cluster.join", "c", host="local", test=True)["result"] is None
    assert "rabbit@localhost" in mq.call("rabbitmq.cluster_status")


@pytest.mark.parametrize(
    ("function", "arguments", "words", "result"),
    [
        ("add_user", ["ada", "pw"], "add_user -- ada", {"Added": 'Adding user "ada" ...'}),
        ("change_password", ["a", "pw"], "change_password -- a", {"Password Changed": "pw"}),
        ("delete_user", ["-n"], "delete_user -- -n", {"Deleted": ""}),
        ("set_user_tags", ["a", "x"], "set_user_tags -- a x", {"Tag(s) set": ""}),
        ("set_permissions", ["v", "a"], "--vhost=v -- a .* .* .*", {"Permissions Set": ""}),
        ("add_vhost", ["v"], "add_vhost -- v", {"Added": ""}),
        ("delete_vhost", ["v"], "delete_vhost -- v", {"Deleted": ""}),
        ("set_policy", ["v", "p", "^a", {"x": 1}], '-- p ^a {"x": 1}', {"Set": ""}),
        ("delete_policy", ["v", "p"], "clear_policy --vhost=v -- p", {"Deleted": ""}),
        ("set_upstream", ["u", "amqp://"], 'upstream u {"uri": "amqp://"}', True),
        ("delete_upstream", ["u"], "clear_parameter -- federation-upstream u", True),
        ("enable_plugin", ["p"], "enable -- p", {"Enabled": ""}),
        ("disable_plugin", ["p"], "disable -- p", {"Disabled": ""}),
        ("list_queues", [], "list_queues --silent --vhost=/", {"orders": ["3"]}),
        ("join_cluster", ["mq2"], "stop_app join_cluster -- rabbit@mq2 start_app", {"Join": ""}),
        *(
            (name, [], name, "")
            for name in ("status", "stop_app", "start_app", "reset", "force_reset")
        ),
    ],
)
def test_command_lines(site, stand_in, function, arguments, words, result):  # noqa: F811
    tool = "rabbitmq-plugins" if "plugin" in function else "rabbitmqctl"
    calls = stand_in(tool, r'cat; if [ "$1" = list_queues ]; then printf "orders\t3\n"; fi')
    assert site.call(f"rabbitmq.{function}", *arguments) == result
    assert " ".join(calls()).endswith(words)


def test_a_failed_join_starts_the_broker_again(site, stand_in):  # noqa: F811
    calls = stand_in("rabbitmqctl", '[ "$1" != join_cluster ]')
    with pytest.raises(CommandError, match="RabbitMQ command failed"):
        site.call("rabbitmq.join_cluster", "mq2")
    assert calls()[-1] == "start_app"


def test_bad_arguments_are_refused_and_no_password_is_in_a_plan(site, stand_in):  # noqa: F811
    stand_in("rabbitmqctl")
    assert "three patterns" in refusal(site, "rabbitmq_user.present", "a", perms=[{"/": [".*"]}])
    assert "JSON" in refusal(site, "rabbitmq_policy.present", "a", pattern="", definition="{")
    assert "with a space" in refusal(site, "rabbitmq_user.present", "a", password="pw ")
    assert b"s3cret" not in stored_plan(site, "rabbitmq_user.present", "a", password="s3cret")
