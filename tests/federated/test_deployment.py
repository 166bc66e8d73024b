"""A real SuperLink and two SuperNodes, on 127.0.0.1."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import tomli_w
import torch
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

import regimecl as rcl
from regimecl.federated.flower.loopback import HOST, Processes, free_ports, write_toml
from regimecl.federated.flower.round_log import RoundLog
from regimecl.settings.section import merged
from tests.federated.desks import desk_files, saved_weights, simulated_weights
from tests.processes import is_running

pytestmark = pytest.mark.slow

CONFIG = {"warmup_years": 1, "until": "2009-06-01", "seed": 3, "federated": {"rounds": 2, "meeting": "2009-06"}}
CONFIG |= {"training": {"prior_rows": 100}}  # or so short a history would stay at the base under any strategy
NO_COUNT = {"federated": {"convergence": {"rounds": 0}}}
PATIENCE = 900
APP = Path(__file__).parents[2] / "apps" / "flower"


def watch(process):
    """Wait for a process. Gives its descendants with their environments, and every address that they used."""
    family, addresses, deadline = {}, set(), time.monotonic() + PATIENCE
    while process.poll() is None:
        assert time.monotonic() < deadline
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                family[child] = child.environ() or family.get(child, {})
                addresses |= {end.ip for each in child.net_connections() for end in (each.laddr, each.raddr) if end}
        time.sleep(0.5)
    return family, addresses


def test_the_deployment_reaches_the_simulations_weights_and_goes_on_updating(tmp_path):
    files = desk_files(tmp_path)
    (tmp_path / "settings.toml").write_text(tomli_w.dumps(CONFIG))
    desks = [f"--desk={name}={Path(file).name}" for name, file in files.items()]
    command = [sys.executable, "-m", "regimecl", "federate", "deploy", *desks, "--out=models", "--config=settings.toml"]
    with subprocess.Popen(command, cwd=tmp_path) as deployment:
        try:
            family, addresses = watch(deployment)
        finally:
            deployment.terminate()
    assert deployment.returncode == 0
    assert addresses == {HOST}
    flower = [environment for environment in family.values() if "FLWR_HOME" in environment]
    assert len({environment["FLWR_HOME"] for environment in flower}) == 4  # the link, two nodes and the run
    assert {(each["FLWR_TELEMETRY_ENABLED"], each["FLWR_DISABLE_UPDATE_CHECK"]) for each in flower} == {("0", "1")}
    assert not [process for process in family if is_running(process)]

    averaged = simulated_weights(files, merged(CONFIG, {"federated": {"strategy": "fedavg"}}))
    for name, weights in simulated_weights(files, CONFIG).items():
        difference = (saved_weights(tmp_path / "models" / name) - weights).abs().max()
        print(f"{name}: the largest difference in a weight is {difference:.1e}")
        assert difference <= 1e-4
        assert not torch.allclose(averaged[name], weights, atol=1e-3), "the test must be able to tell strategies apart"

    simulated = rcl.federate(files, until="2009-12-31", challengers=[], config=merged(CONFIG, NO_COUNT)).forecasts
    expected = simulated.query("model == 'fedcurv' and asset == 'KO' and date >= '2009-12-31'")
    updated = rcl.Forecaster.load(tmp_path / "models" / "staples").update(files["staples"]).forecast()
    figures = ["date", "horizon", "vol", "var_99", "es_975"]
    pd.testing.assert_frame_equal(updated[figures], expected[figures].reset_index(drop=True), rtol=1e-4)


def test_with_tls_and_keys_a_fit_outlives_a_desk_that_stops(tmp_path):
    """The documented steps for separate hosts."""
    openssl = "openssl req -x509 -newkey rsa:3072 -nodes -days 1 -subj /CN=superlink -keyout link.key -out link.pem"
    subprocess.run([*openssl.split(), "-addext", f"subjectAltName=IP:{HOST}"], cwd=tmp_path, check=True)
    certificate, record, files = tmp_path / "link.pem", tmp_path / "minutes.json", desk_files(tmp_path)
    settings = write_toml(tmp_path / "settings.toml", **CONFIG)
    link_port, *node_ports = free_ports(3)
    connection = {"address": f"{HOST}:{link_port}", "root-certificates": str(certificate)}
    write_toml(tmp_path / "run" / "config.toml", superlink={"default": "desks", "desks": connection})

    with Processes(tmp_path, tmp_path) as flower:
        tls = "--ssl-ca-certfile", certificate, "--ssl-certfile", certificate, "--ssl-keyfile", tmp_path / "link.key"
        flower.start_superlink(link_port, *tls, "--enable-supernode-auth")
        nodes = {}
        for (name, file), port in zip(files.items(), node_ports, strict=True):
            key = write_key_pair(tmp_path / f"{name}.key")
            assert flower.start("run", "flwr", "supernode", "register", f"{key}.pub", "desks").wait(PATIENCE) == 0
            node = write_toml(tmp_path / f"{name}.toml", desk=name, sources=file, out=str(tmp_path / name))
            nodes[name] = flower.start(
                f"desk-{name}",
                "flower-supernode",
                *("--superlink", connection["address"], "--host", HOST, "--port", port, "--node-config", node),
                *("--root-certificates", certificate, "--auth-supernode-private-key", key),
            )
        overrides = write_toml(tmp_path / "run.toml", desks=2, config=settings, minutes=str(record))
        meeting = flower.start("run", "flwr", "run", APP, "desks", "--stream", "--run-config", overrides)
        deadline = time.monotonic() + PATIENCE
        while not RoundLog.read(record).rounds:
            assert meeting.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        nodes["banks"].terminate()
        meeting.wait(PATIENCE)

    round_log = RoundLog.read(record)
    assert (round_log.rounds, round_log.saved) == ([["banks", "staples"], ["staples"]], ["staples"])
    assert round_log.notices[0].startswith("banks was left out of round 2")
    assert saved_weights(tmp_path / "staples").isfinite().all()


def write_key_pair(path):
    """What `ssh-keygen -t ecdsa -b 384` writes."""
    key = ec.generate_private_key(ec.SECP384R1())
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    Path(f"{path}.pub").write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    return path
