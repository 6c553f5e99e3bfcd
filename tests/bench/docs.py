"""Put results into the performance page and its chart."""

from tests.bench import chart

_BEGIN, _END = "<!-- results -->", "<!-- /results -->"


def write(folder, setting, tables):
    page = folder / "performance.md"
    before, begin, rest = page.read_text(encoding="utf-8").partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if not (begin and end):
        raise ValueError(f"{page} lacks {_BEGIN} or {_END}")
    parts = [setting]
    if panels := {caption: bars for table in tables for caption, bars in table.bars.items()}:
        (folder / "performance.svg").write_text(chart.render(panels), encoding="utf-8")
        parts.append("![CPU and memory per pod for each client](performance.svg)")
    results = "\n\n".join(parts + [table.markdown() for table in tables])
    page.write_text(f"{before}{begin}\n\n{results}\n\n{end}{after}", encoding="utf-8")
