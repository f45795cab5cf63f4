"""A spreadsheet's export reads as the clean file does, or is refused with its row."""

from datetime import UTC, datetime

import pytest

from bunker_contract.analysis import PastPayment, PaymentsFileError, read_payments
from bunker_contract.analysis.backtest import payments_file

CLEAN = (
    "time,sats,address,users\n2026-03-02 09:15:00,9000,n1,alice\n2026-03-14 21:00:00,1250000,,\n"
)
PAYMENTS = [
    PastPayment(datetime(2026, 3, 2, 9, 15, tzinfo=UTC), 9000, "n1", ("alice",)),
    PastPayment(datetime(2026, 3, 14, 21, tzinfo=UTC), 1_250_000),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "payments.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_payments(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", ",caf\xe9\n").encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("time,sats", '"Time ",SATS'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Payouts, March\n\n" + CLEAN + ",,,\n \nTotal,1259000,,\n",
        "users,address,sats,time\nalice,n1,9000,2026-03-02 09:15\n,,1250000,2026-03-14 21:00\n",
        CLEAN.replace("1250000,,", "1250000"),
    ],
)
def test_layouts_and_encodings(read, content):
    assert read(content) == PAYMENTS


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-02T09:15:00Z", "2026-03-14T22:00:00+01:00"),
        ("2026-03-02 09:15:00 UTC", "2026-03-14 16:00:00 -0500"),
        ("1772442900", "1773522000.0"),
        ("1772442900000", "1773522000000"),
        ("46083.3854166667", "46095.875"),
        ("3/2/2026 9:15 AM", "3/14/2026 9:00:00 PM"),
        ("02/03/26 09:15", "14/03/26 21:00"),
        ("02.03.2026 09:15", "14.03.2026 21:00"),
        ("2026/03/02 9:15", "2026/3/14 21:00"),
        ("2 Mar 2026 09:15", "March 14, 2026, 9:00 pm"),
    ],
)
def test_times(read, times):
    payments = read("time,sats\n" + "".join(f'"{time}",1000\n' for time in times))
    assert [each.time for each in payments] == [each.time for each in PAYMENTS]


def test_midnight_noon_and_bare_dates(read):
    payments = read("time,sats\n3/3/2026 12:05 AM,1\n3/3/2026 12:05 PM,1\n20260304,1\n4/4/26,1")
    assert [f"{each.time:%m-%d %H:%M}" for each in payments] == [
        "03-03 00:05",
        "03-03 12:05",
        "03-04 00:00",
        "04-04 00:00",
    ]


@pytest.mark.parametrize(("dates", "month"), [("dmy", 2), ("mdy", 3)])
def test_an_ambiguous_date_is_read_as_told(read, dates, month):
    assert read("time,sats\n3/2/2026,1000", dates=dates)[0].time.month == month


@pytest.mark.parametrize(
    "amount",
    [
        "1,250,000",
        "1.250.000",
        "1\xa0250\xa0000",
        "1'250'000",
        "1250000.00",
        "1.25E+06",
        "1250000 sats",
    ],
)
def test_amounts(read, amount):
    assert read(f'time,sats\n2026-03-02,"{amount}"')[0].sats == 1_250_000


def test_users(read):
    payments = read('time,sats,users\n2026-03-02,1,"alice, bob;carol+Zoe\u0308"')
    assert payments[0].users == ("alice", "bob", "carol", "Zo\xeb")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2026-03-02;0.0005", "looks like BTC"),
        ("2026-03-02;0,001", "looks like BTC"),
        ("2026-03-02;2.0", "looks like BTC"),
        ("2026-03-02;1.00000000", "looks like BTC"),
        ("2026-03-02;5e-05", "looks like BTC"),
        ("2026-03-02;1 BTC", "looks like BTC"),
        ("2026-03-02;1.250", "looks like BTC, or has a thousands separator"),
        ("2026-03-02;1,250", "looks like BTC, or has a thousands separator"),
        ("2026-03-02;-9000", "is negative"),
        ("2026-03-02;", "not a whole number"),
        ("2026-03-02;NaN", "not a whole number"),
        ("2026-03-02;2100000000000001", "more than all the sats"),
        ("2026-03-02;9;000", "it has 3 cells, and the header 2"),
        ("03/02/2026;9000", "ambiguous: 03 February or 02 March"),
        ("2026-03-02 09:00Z;9000", "give a zone in every row or in none"),
        ("2026-02-30;9000", "cannot be read"),
        ("2026-03-02 25:00;9000", "cannot be read"),
        (";9000", "cannot be read"),
        ('2026-03-02;"9000', "quotes do not pair up"),
    ],
)
def test_a_bad_row_is_named(read, row, cause):
    with pytest.raises(PaymentsFileError, match=f"payments.csv: row 4: .*{cause}"):
        read(f"time;sats\n2026-03-01;1000\n\n{row}\n2026-03-05;1000\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("time,sats\n", "no payments below the header"),
        ("date,amount\n1,2", "no row names the columns `time` and `sats`; it begins 'date,amount'"),
        ("time,sats,sats\n1,2,3", "two columns are named `sats`"),
        ("time,sats\n13/1/2026,1\n1/13/2026,1", "row 3: .* not in the order of the others"),
        (b"PK\x03\x04", "a workbook: save it as CSV"),
    ],
)
def test_a_bad_file(read, content, cause):
    with pytest.raises(PaymentsFileError, match=cause):
        read(content)


def test_a_missing_file_and_one_past_the_limit(read, tmp_path, monkeypatch):
    with pytest.raises(PaymentsFileError, match="No such file"):
        read_payments(tmp_path / "none.csv")
    monkeypatch.setattr(payments_file, "MAX_FILE_BYTES", 10)
    with pytest.raises(PaymentsFileError, match="larger than 10 bytes"):
        read(CLEAN)
