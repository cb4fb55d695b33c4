"""From LLVM's instructions to machine code for this processor, and from that to an address."""

import threading
from typing import Any

from llvmlite import binding as llvm

compiling = threading.RLock()  # kernels are written through one shared builder


def processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*processor(), opt=3, jit=True)


def machine_code(source: str, optimise: bool) -> bytes:
    """An object file from the text of an LLVM module."""
    target, module = _target(), llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    if optimise:
        passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(3))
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
