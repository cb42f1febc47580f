"""A real Slurm of one node, on loopback, with all its files in one folder."""

import os
import socket
from contextlib import contextmanager

from tests.support import engine as rig


@contextmanager
def slurm(folder):
    """Yields the variables that reach it."""
    rig.require("slurmctld", "slurmd", "sbatch")
    folder.mkdir()
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "SlurmctldPort": rig.free_port(),
        "SlurmdPort": rig.free_port(),
        "AuthType": "auth/none",
        "CredType": "cred/none",
        "SlurmUser": "root",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "SlurmdParameters": "config_overrides",
        **dict.fromkeys(("StateSaveLocation", "SlurmdSpoolDir"), folder),
        **{f"{name}PidFile": folder / f"{name}.pid" for name in ("Slurmctld", "Slurmd")},
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2",
        "PartitionName": "all Nodes=ALL Default=YES",
    }
    config = folder / "slurm.conf"
    config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    env = {"SLURM_CONF": str(config)}

    def shows(word):
        return lambda: word in rig.run("sinfo", check=False, env=os.environ | env).stdout

    with (
        rig.serving(["slurmctld", "-D", "-f", config], folder / "controller.log", shows("all")),
        rig.serving(["slurmd", "-D", "-f", config], folder / "node.log", shows("idle")),
    ):
        yield env
