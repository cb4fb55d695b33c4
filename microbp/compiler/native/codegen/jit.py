"""From LLVM's instructions to machine code for this processor, and from that to an address."""

import threading
from typing import Any

from llvmlite import binding as llvm

compiling = threading.RLock()  # kernels are written through one shared builder


def processor() -> tuple[str, str]:
    """Its name and its features."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # on some systems LLVM cannot list them, and goes by the name
        features = ""
    return llvm.get_host_cpu_name(), features


def has_wide_registers() -> bool:
    """Whether it has AVX-512's 32 registers of eight floats."""
    return "+avx512f" in processor()[1].split(",")


def toolchain() -> str:
    """What machine code depends on besides its source."""
    return f"{llvm.llvm_version_info} {llvm.get_process_triple()} {processor()}"


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*processor(), opt=3, jit=True)


def machine_code(source: str, unroll: bool) -> bytes:
    """An object file from the text of an LLVM module.

    Unrolling pays where loops have known lengths. Elsewhere it costs short loops and compile time.
    """
    target, module = _target(), llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_unrolling = unroll
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)


class Library:
    """An object file in memory. Its addresses hold for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)
