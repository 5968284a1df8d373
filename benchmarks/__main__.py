import sys

from benchmarks import common, features, intake, planning, service, soak, statistics

PARTS = {part.__name__.rpartition(".")[2]: part for part in (statistics, intake, planning, service, features, soak)}
if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {min(unknown)!r}. Give any of: {', '.join(PARTS)}.")
for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name].run()
sys.exit(f"\nShort of the goal: {'; '.join(common.shortfalls)}" if common.shortfalls else 0)
