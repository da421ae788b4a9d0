"""Every command of the two script languages: its names, its arguments, and the action of `Session` that it takes."""

from typing import NamedTuple


class Command(NamedTuple):
    """`forms` are the lists of arguments that it takes. `fixed` holds further arguments for the action."""

    name: str
    winbugs: bool
    forms: list[list[str]]
    action: str
    fixed: dict[str, str]


# What each argument is, by its name. The others are text.
READ, WRITTEN = ("file",), ("output", "stem")
LEAST = {"updates": 0, "seed": 0, "number": 0, "refresh": 0, "iteration": 0}
LEAST |= dict.fromkeys(("chains", "chain", "thin", "digits"), 1)

COMMANDS: dict[str, Command] = {}
"""By name in lower case."""


def _add(openbugs: str, winbugs: str, forms: str, action: str, **fixed: str) -> None:
    listed = [form.split() for form in forms.split("|")]
    for names, is_winbugs in ((openbugs, False), (winbugs, True)):
        COMMANDS.update({name.lower(): Command(name, is_winbugs, listed, action, fixed) for name in names.split()})


_add("modelCheck", "check", "file", "check")
_add("modelData", "data", "file", "data")
_add("modelCompile", "compile", "| chains", "compile")
_add("modelInits", "", "file | file chain", "inits")
_add("", "inits", "chain file", "inits")
_add("modelGenInits", "gen.inits", "| option", "generate_inits")
_add("modelSetRN modelSetSeed", "set.seed", "seed", "set_seed")
_add("modelGetRN modelGetSeed", "get.seed", "", "show_seed")
_UPDATES = "updates | updates thin | updates option | updates thin refresh | updates thin option"
_add("modelUpdate", "", f"{_UPDATES} | updates thin refresh option", "update")
_add("", "update", "updates", "update")
_add("", "thin.updater", "thin", "thin_updates")
_add("modelPrecision", "", "digits", "set_precision")
_add("modelSaveState infoSaveState infoState", "save.state", "| stem", "save_state")
_add("modelExternalize", "", "output", "externalize")
_add("modelInternalize", "", "file", "internalize")
_add("modelSaveLog", "save", "output", "save_log")
_add("modelGetWD", "", "", "show_folder")
# These three are done with when the script's steps are worked out.
_add("modelSetWD", "", "folder", "set_folder")
_add("", "script", "file", "include")
_add("modelQuit", "quit", "| option", "quit")

_add("samplesSet", "set", "node", "set", tool="samples")
_add("samplesClear", "clear", "node", "clear", tool="samples")
_add("samplesBeg", "beg", "iteration", "select", field="beg")
_add("samplesEnd", "end", "iteration", "select", field="end")
_add("samplesThin", "thin.samples", "thin", "select", field="thin")
_add("samplesFirstChain", "first", "chain", "select", field="first_chain")
_add("samplesLastChain", "last", "chain", "select", field="last_chain")
_add("samplesStats", "stats", "node", "statistics")
_add("samplesCoda", "coda", "node | node stem", "coda")
_add("samplesHistory samplesTrace", "history trace", "node | node picture", "plot", kind="trace")
_add("samplesDensity", "density", "node | node picture", "plot", kind="density")
_add("samplesAutoC", "autoC", "node | node picture", "plot", kind="autocorrelation")
_add("summarySet", "set.summary", "node", "set", tool="summary")
_add("summaryClear", "clear.summary", "node", "clear", tool="summary")
_add("summaryStats", "stats.summary", "node", "summary")
_add("summaryMean", "mean.summary", "node", "means")
_add("ranksSet", "set.rank", "node", "set", tool="ranks")
_add("ranksClear", "clear.rank", "node", "clear", tool="ranks")
_add("ranksStats", "stats.rank", "node", "ranks")
_add("dicSet dicSetS", "dic.set", "", "set_dic")
_add("dicClear", "dic.clear", "", "clear_dic")
_add("dicStats", "dic.stats", "", "dic")
_add("infoUpdatersByName infoUpdatersByDepth", "", "", "show_updates")
_add("infoNodeMethods", "", "node", "show_updates")
_add("infoNodeValue infoNodeValues", "", "node", "show_values")

NO_WINDOWS = "there are no windows"
_add("modelDisplay modelOutput", "display", "option", "skip", reason=NO_WINDOWS)
_add("", "refresh", "number", "skip", reason=NO_WINDOWS)
_add("samplesQuantiles samplesBgr ranksHistogram", "quantiles gr hist.rank", "node", "skip", reason=NO_WINDOWS)
_OWN_UPDATES = "pybugs chooses and tunes its own updates"
_add("modelEnable modelDisable over.relax", "blockfit", "option", "skip", reason=_OWN_UPDATES)
_add("modelSetAP modelSetIts modelSetOR", "", "option number", "skip", reason=_OWN_UPDATES)
_add("modelSetParam", "", "option number number number", "skip", reason=_OWN_UPDATES)
_add("modelChangeSampler", "", "node option", "skip", reason=_OWN_UPDATES)
_INTERNAL = "it describes the insides of OpenBUGS"
_add("infoMemory infoModules infoUnitializedUpdaters infoUninitializedUpdaters", "", "", "skip", reason=_INTERNAL)
_add("infoNodeTypes", "", "node", "skip", reason=_INTERNAL)
