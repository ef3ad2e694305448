"""Which of the devices the user means."""

import re

from ..device_info import DeviceInfo
from ..errors import StudyError, hint


def select(found: list[DeviceInfo], typed: object) -> list[DeviceInfo]:
    text = plain("" if typed is None else str(typed))
    if text == "all":
        return found
    if text.isdecimal() and int(text) < len(found):
        return [found[int(text)]]
    if text in ("", "gpu", "cpu"):
        matches = [info for info in found if text in ("", info.type)][:1]
    elif text.isdecimal() and len(text) < 3:  # a wrong index, not a model number
        matches = []
    else:
        matches = [info for info in found if text in plain(platform_names(info))] or [
            info for info in found if text in plain(f"{info.name} {info.pci}")
        ]
    if len(matches) == 1:
        return matches
    menu = ", ".join(
        f"{index} {info.name} ({info.platform})"
        for index, info in enumerate(found)
        if info in (matches or found)
    )
    if matches:
        raise StudyError(f'"{typed}" matches several devices. Give the index of one: {menu}.')
    words = [
        word for info in found for word in plain(f"{platform_names(info)} {info.name}").split()
    ]
    raise StudyError(f'No device matches "{typed}".{hint(text, words)} Devices: {menu}.')


def plain(name: str) -> str:
    return " ".join(re.sub(r"\((r|tm)\)", " ", name.casefold()).split())


def platform_names(info: DeviceInfo) -> str:
    return info.platform.replace("PoCL", "PoCL Portable Computing Language")
