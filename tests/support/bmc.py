"""A BMC in OpenIPMI's simulator, on loopback, and the real ipmitool set up to reach it.

The sensor records are laid out as in chapter 43 of the IPMI 2.0 specification.
"""

import contextlib
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import installed, shell_script, wait_until

TEMPERATURE, FAN, SUPPLY, POWER_UNIT = 0x01, 0x04, 0x08, 0x09
THRESHOLD, REDUNDANCY, SPECIFIC = 0x01, 0x0B, 0x6F

SERVER = """name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_admin none
  guid a123456789abcdefa123456789abcdef
endlan
user 1 true "" "" admin 10 none
"""


@dataclass
class Sensor:
    name: str
    kind: int
    reading_type: int
    entity: int
    value: int = 0
    """Degrees, or hundreds of RPM."""
    bits: tuple = ()
    """The states that a discrete sensor asserts."""

    def record(self, number):
        analog = self.reading_type == THRESHOLD
        unit, factor = {FAN: (18, 100), TEMPERATURE: (1, 1)}[self.kind] if analog else (0, 0)
        body = [0x20, 0, number, self.entity, number, 0x7F, 0x68, self.kind, self.reading_type]
        body += [0, 0, 0, 0, 0x3F, 0x3F, 0 if analog else 0xC0, unit, 0]
        body += [0, factor, *[0] * 22] if analog else [0] * 8
        body += [0xC0 | len(self.name), *self.name.encode()]
        return [0, 0, 0x51, 1 if analog else 2, len(body), *body]

    def commands(self, number):
        place = f"0x20 0 {number}"
        none = "0" * 15
        yield f"sensor_add {place} {self.kind} {self.reading_type}"
        yield "main_sdr_add 0x20 " + " ".join(map(str, self.record(number)))
        yield f"sensor_set_event_support {place} enable scanning per-state {none} {none} {none} {none}"
        yield from (f"sensor_set_bit {place} {bit} 1 0" for bit in self.bits)
        if self.reading_type == THRESHOLD:
            # Upper non-recoverable, critical and non-critical, then the lower ones.
            limits = "000111 0 0 0 0 6 9" if self.kind == FAN else "111000 50 42 38 0 0 0"
            yield f"sensor_set_threshold {place} settable {limits}"
            yield f"sensor_set_value {place} {self.value} 0"


def fan(name, rpm):
    return Sensor(name, FAN, THRESHOLD, 29, rpm // 100)


def temperature(name, degrees, entity=7):
    return Sensor(name, TEMPERATURE, THRESHOLD, entity, degrees)


def supply(name, *bits):
    """Bit 0 is presence, 1 a failure and 3 lost input."""
    return Sensor(name, SUPPLY, SPECIFIC, 10, bits=bits)


def redundancy(name, *bits):
    """Bit 0 is fully redundant, 1 redundancy lost and 5 too few supplies."""
    return Sensor(name, POWER_UNIT, REDUNDANCY, 19, bits=bits)


@contextlib.contextmanager
def simulated_bmc(folder, sensors):
    """Gives an environment whose ipmitool reaches the simulator in place of a local device, and logs its calls."""
    ipmitool, simulator = installed("ipmitool"), installed("ipmi_sim")
    folder.mkdir()
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (folder / "lan.conf").write_text(SERVER.format(port=port))
    commands = ["mc_setbmc 0x20", "mc_add 0x20 0 no-device-sdrs 1 2 3 0x03 0x1291 0xf02"]
    for number, sensor in enumerate(sensors, 1):
        commands += sensor.commands(number)
    (folder / "bmc.emu").write_text("\n".join([*commands, "mc_enable 0x20", ""]))
    client = f"{ipmitool} -I lan -H 127.0.0.1 -p {port} -A NONE"
    shell_script(folder / "bin/ipmitool", f'echo "$*" >>{folder}/calls\nexec {client} "$@"')
    command = [simulator, "-n", "-c", folder / "lan.conf", "-f", folder / "bmc.emu", "-s", folder]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: f"0100007F:{port:04X}" in Path("/proc/net/udp").read_text())
            yield {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        finally:
            server.kill()
