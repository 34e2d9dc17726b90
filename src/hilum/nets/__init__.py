"""Network modules. `registry` imports without torch, so this file must import nothing."""
