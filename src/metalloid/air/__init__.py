"""The front end for Apple's compiled libraries, whose functions are AIR: LLVM's bitcode, with calls of `air.*`.

    container ─▶ bitcode ─▶ reader ─▶ scalarise ─▶ constants ─▶ reflection ─▶ stdlib ─▶ a Translation

Only `container` and `module` run in the user's process. The bitcode is a stranger's, so all that reads it runs in the
compile process.
"""
