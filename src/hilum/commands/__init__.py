"""One thin file for each verb. To add a command, add a file here.

`<verb>.py` has a function `<verb>`, which becomes `hilum.<verb>`, and a function `command_line`, which becomes
`hilum <verb>`. It imports the libraries that it needs inside those functions, so that `--help` waits for none.
"""

import pkgutil


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]
