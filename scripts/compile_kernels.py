"""Compiles CUDA source to a cubin or to PTX with NVRTC, which needs neither nvcc nor a GPU."""

import argparse
import ctypes
import sys
from pathlib import Path


def load(library: Path) -> ctypes.CDLL:
    # NVRTC opens its built-ins by name, which works for a wheel only if they are loaded already.
    for builtins in sorted(library.parent.glob("libnvrtc-builtins.so.*")):
        ctypes.CDLL(str(builtins), mode=ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(library))


def output_of(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer)
    return buffer.raw


def compile_source(nvrtc: ctypes.CDLL, source: Path, architecture: str) -> bytes:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    options = ["-std=c++17", "-default-device", f"-arch={architecture}", f"-I{source.parent}"]
    vector = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), vector)
    log = output_of(nvrtc, program, "ProgramLog").rstrip(b"\0").decode().strip()
    # Anything that it says is an error here; that includes ptxas reporting that wgmma was serialised.
    complaints = [line for line in log.splitlines() if "are deprecated and may be removed" not in line]
    if status != 0 or complaints:
        sys.exit(f"{source} for {architecture}: NVRTC status {status}\n{log}")
    if architecture.startswith("compute_"):
        return output_of(nvrtc, program, "PTX").rstrip(b"\0")
    return output_of(nvrtc, program, "CUBIN")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvrtc", type=Path, required=True, help="the path of libnvrtc.so")
    parser.add_argument("--source", type=Path, help="without it, print NVRTC's version")
    parser.add_argument("--architecture", help="sm_90a for a cubin, compute_80 for PTX")
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()
    nvrtc = load(arguments.nvrtc)
    if arguments.source:
        arguments.output.write_bytes(compile_source(nvrtc, arguments.source, arguments.architecture))
    else:
        major, minor = ctypes.c_int(), ctypes.c_int()
        nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        print(f"{major.value}.{minor.value}")


if __name__ == "__main__":
    main()
