"""The bugs of Triton 3.9.0 that `layoutcheck hunt` found. Each has a kernel in corpus/hunted/."""

from collections.abc import Callable

from verifier.targets.known_bugs import signs
from verifier.targets.known_bugs.bug import NEWEST_RELEASE, Evidence, KnownBug
from verifier.targets.known_bugs.signs import all_of, says, shows

_ONE_CTA = "launch with `num_ctas=1`"
_LOWERING = "-to-llvm"
_ELEMENT, _VALUES = "lowering-wrong-element", "value-changed"


def _bug(
    name: str,
    what: str,
    pass_name: str,
    first: str,
    workaround: str,
    *,
    rule: str = "",
    sign: Callable[[Evidence], bool] | None = None,
    complaint: str = "",
    upstream: str = "",
    confirmed: str = "",
) -> KnownBug:
    return KnownBug(
        name,
        what,
        pass_name,
        first,
        NEWEST_RELEASE,
        workaround,
        upstream,
        (rule,) if rule else (),
        sign,
        f"corpus/hunted/{name}.log.gz",
        complaint=complaint,
        confirmed=confirmed or ("the compile fails" if complaint else "in the IR"),
    )


HUNTED_BUGS = (
    _bug(
        "volatile-dropped",
        "a volatile load becomes a buffer load that is not volatile",
        "convert-buffer-ops",
        "3.9",
        "read with `tl.atomic_add(pointer, 0)`, or set `AMDGCN_USE_BUFFER_OPS=0`",
        rule=_VALUES,
        sign=all_of(says("volatile"), signs.removes("tt.load", "isVolatile")),
    ),
    _bug(
        "gather-across-ctas",
        "a gather reads only its own CTA's shared memory, though the source is split over the CTAs"
        " along the gathered axis",
        _LOWERING,
        "3.9",
        _ONE_CTA,
        rule=_ELEMENT,
        sign=all_of(shows("tt.gather"), signs.has_several_ctas),
    ),
    _bug(
        "gather-layout-ignores-ctas",
        "the layout that should keep a gather within a warp is still split over the CTAs, so the"
        " pass aborts",
        "optimize-thread-locality",
        "3.9",
        _ONE_CTA,
        complaint="isWarpLocal",
    ),
)
