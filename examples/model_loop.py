"""From a model file to an installed package, as an agent would go.

    python examples/model_loop.py WARPSMITH MODEL.py [--backward] [--install-to FOLDER]

An agent would write a kernel for each hot spot. Here they are ready in models/kernels/, under the
name of the class or function that each replaces. Those in CUDA are for inference on Hopper, and
those in Triton for any other case. Nothing else is written by hand.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).parent / "models" / "kernels"
LANE = "hopper_wgmma_minimal_bf16_nt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpsmith")
    parser.add_argument("model", type=Path)
    parser.add_argument("--backward", action="store_true", help="speed up a training step")
    parser.add_argument("--install-to", help="a folder, in place of this Python's own")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        shutil.copy(options.model, workspace)
        shutil.copytree(KERNELS, Path(workspace, "kernels"))
        optimize(options, workspace)


def optimize(options: argparse.Namespace, workspace: str) -> None:
    def call(tool: str, *arguments: str) -> Any:
        command = [options.warpsmith, "--workspace", workspace, tool, "--json", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{tool} failed: {done.stdout}")
        return json.loads(done.stdout)

    model, step = options.model.name, ["--backward"] * options.backward
    endings = ["py"]
    if call("hardware-specs")["attached"]["capability"] == 90 and not options.backward:
        endings.insert(0, "cu")
        lane, line = ["list-kernels", "--name", LANE, "--file", "kernel.cu"], 1
        with Path(workspace, "kernels", "lane.cuh").open("w") as copy:
            while line:
                part = call(*lane, "--start-line", str(line))["source"]
                copy.write(part["text"])
                line = part["next_line"]
    profile = call("profile-model", model, *step)
    print(f"A step takes {profile['total_us']:.0f} us. Profiled in {profile['elapsed_s']:.1f} s:")
    run_ids = []
    for spot in profile["hotspots"]:
        print(
            f"  {spot['target']}: {spot['time_us']:.0f} us, up to {spot['gain'] or 1:.3f}x to gain"
        )
        names = (f"{spot['target']}.{ending}" for ending in endings)
        if spot["problem"] and (name := next((n for n in names if (KERNELS / n).exists()), None)):
            kernel = ["--path", f"kernels/{name}", "--problem", spot["problem"]]
            run = call("evaluate-kernel", *kernel, *step)
            print(f"    {run['run_id']} passed, at {run['workloads'][-1]['speedup']:.2f}x")
            run_ids.append(run["run_id"])

    verdict = call("evaluate-model", model, *run_ids, *step)
    print(f"{verdict['verdict']}: {verdict['reason']}")
    for row in verdict["rows"]:
        times = f"{row['baseline_us']:.0f} us before and {row['time_us']:.0f} after"
        print(f"  {row['mode']}: {times}, {row['speedup']:.3f}x ({row['comparison']})")
    for own in verdict["replaced"]:
        print(f"  {own['target']}: {own['calls']} calls, {own['fallbacks']} fallbacks")

    package = call("export-kernel", *run_ids, "--output", f"fast_{options.model.stem}")
    # PyTorch and setuptools are here already, so this needs no network.
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    target = ["--target", options.install_to] if options.install_to else []
    subprocess.run([*pip, *target, package["path"]], check=True)
    print(f"Installed {package['package']}:\n{package['usage'].partition(chr(10))[2]}")


if __name__ == "__main__":
    main()
