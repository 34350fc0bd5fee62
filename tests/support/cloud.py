"""An empty subscription, played by fakes/subscription.py, and a cluster file for it."""

import base64
import contextlib
import json
import re
import shlex
import shutil
import subprocess

import yaml
from harness import REPOSITORY, finish, shell_script, start

FAKES = REPOSITORY / "tests" / "fakes"
ROOT = "/subscriptions/11111111-2222-3333-4444-555555555555"
PLATFORMS = ["aks", "cyclecloud", "azureml"]
H100 = {"name": "gpu", "size": "Standard_ND96isr_H100_v5", "count": 2}
MI300X = {"name": "amd", "size": "Standard_ND96isr_MI300X_v5", "count": 1}
GB300 = {"name": "gpu", "size": "Standard_ND128isr_GB300_v6", "count": 18}
CPU = {"name": "htc", "size": "Standard_D16s_v5", "count": 3}
STORAGE = {"lustre": {"tier": 125, "tib": 16}, "netapp": {"tier": "Ultra", "tib": 4}}
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGV4YW1wbGU="


def token(**claims):
    return "head." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".signed-secret"


class Cloud:
    def __init__(self, folder, programs=None, prefix=()):
        """`programs` gives the paths of real ones. The others that could reach a cluster refuse to run."""
        self.folder, self.prefix = folder / "cloud", prefix
        # Imported and not run, so that it is compiled once.
        script = f"import sys; sys.path.append('{FAKES}'); import subscription; subscription.main()"
        self.fake = shlex.join(["/usr/bin/python3", "-IS", "-c", script])
        self.file = folder / "muster.yaml"
        for part in ("bin", "reports", ".ssh"):
            (self.folder / part).mkdir(parents=True)
        (self.folder / ".ssh/id_ed25519.pub").write_text(f"{KEY} ada's $(laptop)\r\n")
        commands = {"az": self.fake, "git": shutil.which("git"), "kubelogin": "true"}
        shell_script(self.folder / "helm", "case $1 in version) echo v4.2.0 ;; show) ;; *) exit 1 ;; esac")
        commands |= {"helm": self.folder / "helm", "kubectl": "false"}
        for name, command in (commands | (programs or {})).items():
            shell_script(self.folder / "bin" / name, f'exec {FAKES}/faulty.sh {command} "$@"')
        self.env = {"PATH": f"{self.folder}/bin:/usr/bin:/bin", "CLOUD": str(self.folder), "HOME": str(self.folder)}
        # Nothing listens there, so no registry beyond the loopback is asked about an image.
        self.env |= dict.fromkeys(["https_proxy", "http_proxy"], "http://127.0.0.1:1") | {
            "no_proxy": "127.0.0.1,localhost"
        }
        state = {key: {} for key in ("things", "providers", "features", "limits", "skus", "errors", "parameters")}
        state |= {
            "calls": [],
            "deployed": [],
            "scheduler": [],
            "kubernetes": ["1.35", "1.36", "1.37"],
            "registry": "Deny",
        }
        state |= {"job": "Completed", "token": token(oid="ada", ipaddr="203.0.113.7", name="Ada ~ ???>>>")}
        (self.folder / "state.json").write_text(json.dumps(state))

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    @contextlib.contextmanager
    def editing(self):
        state = self.state
        yield state
        (self.folder / "state.json").write_text(json.dumps(state))

    def set(self, **changes):
        with self.editing() as state:
            state |= changes

    def given(self, template):
        """The parameters of its last deployment."""
        return {key: own.get("value") for key, own in self.state["parameters"][template].items()}

    @property
    def groups(self):
        return sorted(path.split("/")[4] for path in self.state["things"] if path.count("/") == 4)

    def describe(self, platform, /, **changes):
        """Writes the platform's starting file, with changes to its section "cluster"."""
        document = yaml.safe_load((REPOSITORY / f"deploy/provision/examples/{platform}.yaml").read_text())
        if platform == "cyclecloud":
            document["cluster"]["versions"] = [self.workspace_template()]
        document["cluster"] |= changes
        self.file.write_text(yaml.safe_dump(document))

    def workspace_template(self):
        source = self.folder / "upstream"
        (source / "bicep").mkdir(parents=True, exist_ok=True)
        (source / "bicep/mainTemplate.bicep").write_text("targetScope = 'subscription'\n")
        script = "git init -q; git add .; git -c user.name=a -c user.email=a@example commit -qm a; git rev-parse HEAD"
        said = subprocess.run(script, shell=True, cwd=source, env=self.env, capture_output=True, text=True, check=True)
        return {"name": "cyclecloud-slurm-workspace", "source": str(source), "version": said.stdout.split()[-1]}

    def report(self, machine, *names):
        """What the check of these nodes will find: whatever `machine` shows."""
        run = machine.check().run
        for name in names:
            run["nodes"][0]["name"] = name
            (self.folder / f"reports/{name}.json").write_text(json.dumps(run))

    def cluster(self, *arguments, **env):
        process = start("cluster", *arguments, "--config", self.file, env=self.env | env, prefix=self.prefix)
        return finish(process, timeout=900)

    def up(self, *arguments, **env):
        return self.cluster("up", "--yes", *arguments, **env)

    def steps(self, *arguments):
        return self.cluster("plan", "--format", "json", *arguments).run["steps"]

    def fail_at_each_step(self, after, only=None):
        """Gives the subjects of the steps at which no program is run, so that none could fail.

        Each failure costs a run of all the steps before it, so `only` can name the steps to fail at.
        """
        passed = []
        for number, step in enumerate(self.steps(), 1):
            if only and f"{step['action']} {step['subject']}" not in only:
                continue
            result = self.up(FAIL_AT=str(number), FAIL_AFTER="yes" if after(number) else "")
            # A check whose scheduler does not answer still reports, as unknown.
            if result.code == 3 and "the connection was lost" in result.out:
                continue
            if "the connection was lost" not in result.err:
                passed.append(f"{step['action']} {step['subject']}")
                continue
            assert (result.code, result.out) == (1, "")
            assert re.search(f"stopped at step {number} of [0-9]+, {step['action']} {step['subject']}", result.err)
        return passed

    def changes(self):
        """The commands so far that were not questions."""
        asks = (["account"], ["rest", "--method", "get"], ["vm", "image", "show"])
        return [shlex.join(call) for call in self.state["calls"] if not any(call[: len(ask)] == ask for ask in asks)]
