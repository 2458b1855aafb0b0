"""deploy/compose.yaml, as Compose reads it. test_image.py runs its commands."""

from rollproof_service.limits import SHUTDOWN_SECONDS


def test_redis_and_service_are_private(compose):
    config = compose()
    redis, rollproof = config["services"]["redis"], config["services"]["rollproof"]
    assert "ports" not in redis
    assert [config["networks"][name].get("internal") for name in redis["networks"]] == [True]
    assert redis["networks"].keys() < rollproof["networks"].keys()
    assert [port["host_ip"] for port in rollproof["ports"]] == ["127.0.0.1"]


def test_state_is_on_volumes(compose):
    services = compose()["services"]
    mounts = {
        name: [(volume["source"], volume.get("read_only", False)) for volume in service["volumes"]]
        for name, service in services.items()
        if service["read_only"]
    }
    assert mounts == {
        "keygen": [("keys", False)],
        "rollproof": [("keys", True)],
        "redis": [("sessions", False)],
    }


def test_startup_order_and_stop_timeout(compose):
    rollproof = compose()["services"]["rollproof"]
    assert rollproof["depends_on"]["keygen"]["condition"] == "service_completed_successfully"
    assert int(rollproof["stop_grace_period"].removesuffix("s")) > SHUTDOWN_SECONDS


def test_env_file_is_applied(compose):
    config = compose(ROLLPROOF_RATE_LIMIT="9/second", WORKERS=7, PUBLISH=80, REDIS_MEMORY="3gb")
    redis, rollproof = config["services"]["redis"], config["services"]["rollproof"]
    assert rollproof["environment"]["ROLLPROOF_RATE_LIMIT"] == "9/second"
    assert rollproof["command"][-2:] == ["--workers", "7"]
    assert rollproof["ports"][0]["published"] == "80"
    assert "3gb" in redis["command"]
