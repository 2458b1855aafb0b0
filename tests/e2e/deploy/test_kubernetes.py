"""deploy/kubernetes, as kustomize builds it."""

import subprocess

import pytest
import yaml

from rollproof_service.limits import SHUTDOWN_SECONDS
from rollproof_service.settings import Settings
from tests.e2e.deploy.image import CONFIG
from tests.helpers.external_tools import ROOT, find_program
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import KEY, Server
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def manifests():
    command = [find_program("kustomize"), "build", ROOT / "deploy" / "kubernetes"]
    build = subprocess.run(command, capture_output=True, text=True)
    assert (build.returncode, build.stderr) == (0, "")
    return build.stdout


@pytest.fixture
def resources(manifests):
    return {item["kind"]: item for item in yaml.safe_load_all(manifests)}


@pytest.fixture
def pod(resources):
    return resources["Deployment"]["spec"]["template"]["spec"]


def validate_manifests(manifests, directory, version):
    file = directory / "manifests.yaml"
    file.write_text(manifests)
    command = [
        find_program("kubernetes-validate"),
        "--strict",
        "--kubernetes-version",
        version,
        file,
    ]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("version", ["1.30.0", "1.37.0"])
def test_every_resource_is_valid(manifests, resources, tmp_path, version):
    report = validate_manifests(manifests, tmp_path, version)
    assert report.returncode == 0, report.stdout
    assert report.stdout.count(" passed ") == len(resources)


def test_misspelt_field_is_rejected(manifests, tmp_path):
    report = validate_manifests(
        manifests.replace("readinessProbe", "readynessProbe"), tmp_path, "1.37.0"
    )
    assert report.returncode != 0
    assert "readynessProbe" in report.stdout


def test_resource_references_match(resources, pod):
    deployment, service = resources["Deployment"], resources["Service"]["spec"]
    labels = deployment["spec"]["template"]["metadata"]["labels"]
    assert service["selector"] == labels
    assert resources["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    scaled = resources["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert scaled["name"] == deployment["metadata"]["name"]
    port = {"name": service["ports"][0]["targetPort"], "containerPort": int(CONFIG["EXPOSE"])}
    assert pod["containers"][0]["ports"] == [port]


def test_pod_security_and_grace_period(pod):
    (container,) = pod["containers"]
    security = pod["securityContext"] | container["securityContext"]
    assert f"{security['runAsUser']}:{security['runAsGroup']}" == CONFIG["USER"]
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    assert {name: security[name] for name in restricted} == restricted
    assert pod["enableServiceLinks"] is False
    pre_stop_seconds = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pod["terminationGracePeriodSeconds"] > pre_stop_seconds + SHUTDOWN_SECONDS


def test_pod_receives_every_secret_setting(pod):
    secret_settings = {
        name for name, field in Settings.model_fields.items() if "SecretStr" in str(field)
    }
    # These two are files in the mounted Secret, which ROLLPROOF_KEYS_DIR names.
    expected = {
        f"ROLLPROOF_{name.upper()}": name.replace("_", "-")
        for name in secret_settings - {"signing_key", "dice_secret"}
    }
    variables = pod["containers"][0]["env"]
    actual = {item["name"]: item["valueFrom"]["secretKeyRef"]["key"] for item in variables}
    assert actual == expected


def test_pod_settings_pass_probes(resources, pod, tmp_path):
    (container,) = pod["containers"]
    redis, mount = RedisServer(tmp_path / "redis"), container["volumeMounts"][0]["mountPath"]
    (tmp_path / "signing-key.pem").write_bytes(KEY.as_pem())
    (tmp_path / "dice-secret").write_text("0123456789abcdef" * 4)
    secret = {"redis-url": redis.url}

    variables = resources["ConfigMap"]["data"]
    variables = {name: value.replace(mount, str(tmp_path)) for name, value in variables.items()}
    for variable in container["env"]:
        source = variable["valueFrom"]["secretKeyRef"]
        if not source.get("optional"):
            variables[variable["name"]] = secret[source["key"]]
    settings = {name.removeprefix("ROLLPROOF_").lower(): item for name, item in variables.items()}

    unused = tmp_path / "data"
    with (
        redis,
        Server(tmp_path, data_dir=unused, signing_key="", dice_secret="", **settings) as server,
    ):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert server.http.get(container[probe]["httpGet"]["path"]).status_code == 200
        SessionDriver(server).verify_log()
        assert server.keys.keys_by_id.keys() == {KEY.id}
    assert not unused.exists()
