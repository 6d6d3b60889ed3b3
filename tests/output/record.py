"""Record what Salt prints for `samples.json`. Run it with a Python that has Salt 3008."""

import copy
import json
from pathlib import Path

import salt.config
import salt.output

HERE = Path(__file__).parent


def salt_prints(data, outputter, style):
    opts = {**salt.config.DEFAULT_MINION_OPTS, "color": False, **style}
    if "indent" in style:
        opts["output_indent"] = style["indent"]
    retcode = int(style.get("failed", False))
    return salt.output.out_format(copy.deepcopy(data), outputter, opts, _retcode=retcode)


def main():
    samples = json.loads((HERE / "samples.json").read_text())
    recorded = [
        [name, outputter, style, salt_prints(sample["data"], outputter, style).split("\n")]
        for name, sample in samples.items()
        for outputter, style in sample["ways"]
    ]
    rows = ",\n".join(json.dumps(row, ensure_ascii=False) for row in recorded)
    (HERE / "recorded.json").write_text(f"[\n{rows}\n]\n")


if __name__ == "__main__":
    main()
