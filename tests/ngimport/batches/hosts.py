"""Machines made of Linux namespaces, each with its own network, processes and temporary folders, and no route out."""

import ctypes.util
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[3]
# Where a host's own modules go.
SITE = "/tmp/site"

_UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"]
_PRIVATE = ("/tmp", "/var/tmp", "/dev/shm")
_INSTALLED = [Path(sys.prefix), Path(sys.base_prefix), *(ROOT / name for name in ("ngcore", "frontends", "ngimport"))]
_PATIENCE_SECONDS = 600
# Runs a command that cannot open a UDP socket. A node that joins a cluster would aim one at a public DNS server to
# learn its own address, whatever its options. Without one it looks its name up in /etc/hosts.
_WITHOUT_UDP = """
import os, sys
from ctypes import CDLL, Structure, byref, c_uint, c_uint64, c_void_p
from errno import EACCES
from socket import AF_UNIX, SOCK_DGRAM

class Comparison(Structure):
    _fields_ = [("argument", c_uint), ("operator", c_uint), ("first", c_uint64), ("second", c_uint64)]

ALLOW, FAIL, DIFFERS, MASKED_EQUALS = 0x7FFF0000, 0x50000, 1, 7
seccomp = CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = c_void_p
rules, call = c_void_p(seccomp.seccomp_init(ALLOW)), seccomp.seccomp_syscall_resolve_name(b"socket")
is_udp = (Comparison * 2)((0, DIFFERS, AF_UNIX, 0), (1, MASKED_EQUALS, 0xF, SOCK_DGRAM))
assert seccomp.seccomp_rule_add_array(rules, FAIL | EACCES, call, 2, byref(is_udp)) == seccomp.seccomp_load(rules) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


@cache
def why_no_hosts():
    """Or None, if they can be made."""
    if sys.platform != "linux" or os.geteuid():
        return "making network namespaces needs root on Linux"
    if missing := [tool for tool in ("ip", "unshare", "nsenter", "mount") if not shutil.which(tool)]:
        return f"making network namespaces needs {', '.join(missing)}"
    if not ctypes.util.find_library("seccomp"):
        return "confining Ray needs libseccomp"
    trial = subprocess.run([*_UNSHARE, "ip", "link", "add", "lan", "type", "bridge"], capture_output=True, text=True)
    return f"this machine refuses namespaces: {trial.stderr.strip()}" if trial.returncode else None


def wait_for(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return met


class Process:
    """A command on a host. What it prints is in a file, which pytest leaves for a while."""

    def __init__(self, command, variables, log):
        with log.open("wb") as file:
            self._popen = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        self._log = log

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def status(self):
        return self._popen.wait(_PATIENCE_SECONDS)

    def wait_until(self, condition):
        """While it runs."""
        met = wait_for(lambda: condition() or self._popen.poll() is not None)
        assert self._popen.poll() is None, self.output
        return met

    def interrupt(self):
        os.kill(_only_child(self._popen.pid), signal.SIGINT)


class Host:
    """All of it ends with its first process, which waits for the end of a pipe from here. So none outlives a test."""

    def __init__(self, name, address, folder):
        self.name, self.address, self._folder, self._processes = name, address, folder / name, []
        (staging := self._folder / "staging").mkdir(parents=True)
        (self._folder / "hosts").write_text(f"127.0.0.1 localhost\n{address} {name}\n")
        (self._folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        steps = [["mount", "--bind", self._folder / file, f"/etc/{file}"] for file in ("hosts", "resolv.conf")]
        steps += [["ip", "link", "set", "lo", "up"], ["sh", "-c", f"echo {name} > /proc/sys/kernel/hostname"]]
        # The folder that holds `staging` is covered last. Python and ngimport stay in sight, wherever they are.
        hidden = _PRIVATE if any(map(folder.is_relative_to, _PRIVATE)) else (*_PRIVATE, folder)
        for private in sorted(hidden, key=folder.is_relative_to):
            steps.append(["mount", "-t", "tmpfs", "private", staging])
            for path in (path for path in _INSTALLED if path.is_relative_to(private)):
                inner = staging / path.relative_to(private)
                steps += [["mkdir", "-p", inner], ["mount", "--bind", path, inner]]
            steps.append(["mount", "--rbind", staging, private])
        script = "".join(f"{shlex.join(map(str, step))}\n" for step in steps) + "echo ready; read end"
        self._holder = subprocess.Popen([*_UNSHARE, "sh", "-ec", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.pid = _only_child(self._holder.pid)
        self.path(SITE).mkdir()

    def path(self, path):
        """The way from here to one of its files."""
        return Path(f"/proc/{self.pid}/root{path}")

    def start(self, *command, folder="/tmp", has_udp=False, **variables):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--ipc", "--pid"]
        confine = [] if has_udp else [sys.executable, "-I", "-S", "-c", _WITHOUT_UDP]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        usual = {"PATH": path, "HOME": "/tmp", "LANG": "C.UTF-8", "PYTHONPATH": f"{SITE}:{ROOT}"}
        command = [*enter, "env", f"--chdir={folder}", *confine, *map(str, command)]
        self._processes.append(Process(command, usual | variables, self._folder / f"{len(self._processes)}.log"))
        return self._processes[-1]

    def run(self, *command, **options):
        process = self.start(*command, **options)
        assert process.status() == 0, process.output
        return process.output

    def commands(self):
        """Of its processes, by their numbers there."""
        found = {}
        for process in self.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                found[int(process.name)] = (process / "cmdline").read_bytes().decode()
        return found

    def kill(self):
        """With SIGKILL, which the system passes on to all of its processes."""
        if self._holder.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        for process in self._processes:
            process.status()
        self._holder.communicate()


class Network(ExitStack):
    """Hosts on a bridge, which is in the first of them."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._hosts = folder, []

    def add(self, name):
        host = Host(name, f"10.77.0.{len(self._hosts) + 1}", self._folder)
        self.callback(host.kill)
        self._hosts.append(host)
        if (first := self._hosts[0]) is host:
            host.run("ip", "link", "add", "lan", "type", "bridge")
        else:
            pair = ["ip", "link", "add", name, "type", "veth", "peer", "name", "lan", "netns", str(host.pid)]
            subprocess.run(["nsenter", f"--target={first.pid}", "--net", *pair], check=True)
            first.run("ip", "link", "set", name, "master", "lan", "up")
        host.run("sh", "-ec", f"ip address add {host.address}/24 dev lan; ip link set lan up")
        return host


def _only_child(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text():
                return int(status.parent.name)
    raise ProcessLookupError(parent)
