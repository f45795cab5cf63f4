"""Whether the fee, the output scripts and the paths of the change look sane."""

from dataclasses import dataclass

from ..bitcoin import paths
from ..bitcoin.chain import Form
from ..bitcoin.transaction import require
from ..firmware.psbt_problems import PsbtProblem, PsbtWarning
from .findings import Review

FEE_WARNING_PERCENT = 5
FEE_LIMIT_PERCENT = 10

_CHANGE_GAP = 200
_LONGEST_RELAYED_OP_RETURN = 83
# By whether there are several, and whether one is long.
_OP_RETURN_WARNINGS = {
    (True, False): PsbtWarning.MANY_OP_RETURNS,
    (False, True): PsbtWarning.LONG_OP_RETURN,
    (True, True): PsbtWarning.MANY_AND_LONG_OP_RETURNS,
}


def check_fee(found: Review) -> None:
    """The fee is measured against all the outputs, change included."""
    fee = found.fee
    if fee is None:
        return
    if fee < 0:
        raise found.firmware.error(PsbtProblem.OVERSPEND)
    percent = 100.0
    if found.sats_out:
        percent = found.firmware.floats.divide(fee * 100, found.sats_out)
    if percent >= FEE_LIMIT_PERCENT:
        limit = FEE_LIMIT_PERCENT
        raise found.firmware.error(PsbtProblem.FEE_TOO_HIGH, limit=limit, percent=percent)
    if percent >= FEE_WARNING_PERCENT:
        found.warn(PsbtWarning.BIG_FEE, limit=FEE_WARNING_PERCENT, percent=percent)


def check_output_scripts(found: Review) -> None:
    """Warn of what nodes may not relay. With the fee unknown, there is a warning already."""
    if found.sats_in is None:
        return
    data = [each.txout.script for each in found.outputs if each.form is Form.OP_RETURN]
    long = any(len(script) > _LONGEST_RELAYED_OP_RETURN for script in data)
    if warning := _OP_RETURN_WARNINGS.get((len(data) > 1, long)):
        found.warn(warning, count=len(data))
    if unknown := [each for each in found.outputs if each.form is Form.UNKNOWN]:
        found.warn(PsbtWarning.UNKNOWN_SCRIPTS, count=len(unknown))
    if any(each.txout.sats == 0 and each.form is not Form.OP_RETURN for each in found.outputs):
        found.warn(PsbtWarning.ZERO_OUTPUTS)


def check_change_paths(found: Review) -> None:
    """Warn of change on a path that the wallet behind the inputs would never look at."""
    thorough = found.firmware.psbt.compares_change_with_every_input
    if found.sats_in is None and not thorough:
        return
    spent = [each.origins[key].path for each in found.inputs for key in each.signing_keys or ()]
    require(all(spent) or not thorough, "an input is to be signed with the master key")
    lengths = set(map(len, spent))
    if len(lengths) != 1 or max(lengths) <= 2:
        return
    highest = max([path[-1] % paths.HARDENED for path in spent]) + _CHANGE_GAP
    habit = _Habit.of(spent if thorough else spent[:1], highest)
    for index, output in enumerate(found.outputs):
        if not output.change:
            continue
        any_branch = thorough and len(output.origins) > 1
        for key in output.own_keys:
            path = output.origins[key].path
            if oddity := habit.oddity(path, any_branch):
                fields = {"length": len(path), "usual": habit.length, "index": index}
                shown = paths.show(path, found.firmware)
                found.warn(oddity, path=shown, expectation=habit.expectation(found), **fields)


@dataclass
class _Habit:
    """What the inputs' paths have in common: `account/branch/index`."""

    length: int
    accounts: set[paths.Path]
    hardenings: set[tuple[bool, ...]]
    highest_index: int

    @classmethod
    def of(cls, examples: list[paths.Path], highest_index: int) -> "_Habit":
        accounts = {path[:-2] for path in examples}
        return cls(len(examples[0]), accounts, set(map(_hardening, examples)), highest_index)

    def oddity(self, path: paths.Path, any_branch: bool) -> PsbtWarning | None:
        if len(path) != self.length:
            return PsbtWarning.CHANGE_PATH_LENGTH
        if _hardening(path) not in self.hardenings:
            return PsbtWarning.CHANGE_PATH_HARDENING
        if path[:-2] not in self.accounts:
            return PsbtWarning.CHANGE_PATH_PREFIX
        if path[-2] % paths.HARDENED > 1 and not any_branch:
            return PsbtWarning.CHANGE_PATH_BRANCH
        if path[-1] % paths.HARDENED > self.highest_index:
            return PsbtWarning.CHANGE_PATH_GAP
        return None

    def expectation(self, found: Review) -> str:
        if len(self.accounts) > 1 or len(self.hardenings) > 1:
            return ""
        [account], [hardening] = self.accounts, self.hardenings
        branch_mark, index_mark = ("'" * hardened for hardened in hardening[-2:])
        start = paths.show(account, found.firmware)
        return f" not {start}/{{0~1}}{branch_mark}/{{0~{self.highest_index}}}{index_mark} expected"


def _hardening(path: paths.Path) -> tuple[bool, ...]:
    return tuple(map(paths.HARDENED.__le__, path))
