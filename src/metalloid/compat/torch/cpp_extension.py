"""Lets `torch.utils.cpp_extension.load` and `load_inline` build Objective-C++, with our compiler."""

import functools
import os
from typing import Any

from torch.utils import cpp_extension

from metalloid.compat.patches import Patches


def patch(patches: Patches) -> None:
    build = cpp_extension._jit_compile

    @functools.wraps(build)
    def build_with_frameworks(name: str, sources: Any, flags: Any, *arguments: Any, **options: Any) -> Any:
        words = [*([sources] if isinstance(sources, str) else sources), *(flags or ())]
        with Patches() as meanwhile:
            if any(str(word).lower().endswith((".mm", "objc++", "objective-c++")) for word in words):
                from metalloid.native.sdk import find_tool

                meanwhile.set_item(os.environ, "CXX", str(find_tool("clang++")))
                # It would warn that this is not the compiler that built PyTorch.
                meanwhile.set_item(os.environ, "TORCH_DONT_CHECK_COMPILER_ABI", "1")
            return build(name, sources, flags, *arguments, **options)

    patches.set(cpp_extension, "_jit_compile", build_with_frameworks)
