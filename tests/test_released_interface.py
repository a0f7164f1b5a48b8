"""A program written against any release keeps working."""

from pathlib import Path

from interface import describe


def test_nothing_that_was_released_is_gone():
    now, gone = describe(), {}
    records = sorted((Path(__file__).parent / "fixtures").glob("interface-*.txt"))
    assert records
    for line in (line for record in records for line in record.read_text("utf-8").splitlines()):
        subject, _, facts = line.partition(": ")
        if missing := set(facts.split()) - now[subject]:
            gone[subject] = missing
    assert gone == {}
