import compileall
import sys
from pathlib import Path

import monitor
from benchmarks import (
    anova,
    common,
    designs,
    features,
    formats,
    formulas,
    intake,
    models,
    planning,
    service,
    soak,
    statistics,
    trials,
)

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (
        statistics,
        designs,
        anova,
        models,
        intake,
        trials,
        formats,
        formulas,
        planning,
        service,
        features,
        soak,
    )
}
if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {min(unknown)!r}. Give any of: {', '.join(PARTS)}.")
compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)  # as pip does, so that start-up is what users get
for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name].run()
sys.exit(f"\nShort of the goal: {'; '.join(common.shortfalls)}" if common.shortfalls else 0)
