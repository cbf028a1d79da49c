"""The long mode: ``python -m tests.differential FIRST N`` goes on until N cases have been compared."""

import itertools
import sys
import traceback

from tests.differential.cases import check, draw


def main(first, wanted):
    compared, failed = 0, []
    for seed in itertools.count(first):
        case = draw(seed)
        try:
            compared += check(case)
        except Exception:
            compared, failed = compared + 1, [*failed, seed]
            print(f"\nCase {seed}: {case}\n{traceback.format_exc(-3)}", flush=True)
        if compared == wanted:
            print(f"Drew cases {first} to {seed}, compared {compared}, and {len(failed)} differ: {failed}")
            return bool(failed)
    return True


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
