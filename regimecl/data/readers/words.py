"""The words of price files: what columns, months, currencies and missing values are called."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from regimecl.data.readers.grouping import grouped
from regimecl.data.series import currency_code

_WORD = re.compile(r"[^\W_]+|%")


def fold(text: str) -> str:
    """`text` without case or accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l").replace("\u0131", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def bare(text: str) -> str:
    """`text` folded, and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", fold(text))


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Each group of names that differ only in case, accents or a last point."""
    return [group for group in grouped(dict.fromkeys(names), lambda name: fold(name).rstrip(".")).values() if group[1:]]


def _listed(words: str) -> list[str]:
    return fold(words).split()


CURRENCIES = frozenset(
    _listed("""usd eur gbp gbx jpy chf cad aud nzd cny rmb hkd sgd inr krw brl mxn pln czk huf sek nok dkk zar rub
    usdt euro euros""")
)
MISSING = [
    *("", "#n/a n/a", "#n/a field not applicable", "no data", "not available", "bank holiday", "market closed"),
    *_listed(""". .. ... - -- --- \u2013 \u2014 ? closed holiday na n/a n.a. n.a #n/a #na <na> nan -nan nat null none
    nil nd n/d n.d. k.a. #nv #n/d brak missing \\n"""),
]

# Labels are compared without spaces, punctuation, currencies and _FILLERS. An earlier name beats a later one.
_ROLES = {
    "date": """tradedate tradingdate pricedate navdate valuationdate date dates businessdate observationdate asofdate
        asof effectivedate datadate caldt dlycaldt traddt day tradingday datum handelstag tag fecha dia data jour séance
        dzień tarih tanggal ngày дата 净值日期 日期 交易日期 基準日 日付 取引日 年月日 날짜 일자
        datetime timestamp timeperiod period dt ds opentime timeopen gmttime localtime
        unix unixtime unixtimestamp epoch ts dtyyyymmdd enddate""",
    "time": "time zeit uhrzeit heure hora czas godzina время",
    "asset": """asset ticker tickers symbol tic sym ric instrument security stock code tscode symbole símbolo simbolo
        activo ativo actif walor kürzel wertpapier name nom nombre nome nazwa isin wkn permno cusip sedol secid
        tckrsymb schemecode тикер 代码 股票代码 コード""",
    "market": "market markt marché mercado rynek",
    "currency": "currency ccy crncy curcd currencycode währung devise divisa moneda moeda valuta waluta 币种 通貨",
    "is level": "islevel",
    "close": """close closing closelast lastclose officialclose schluss schlusskurs schlusspreis clôture fermeture
        cierre fechamento fecho zamknięcie zamknięcia chiusura slot slotkoers stängning slutkurs kapanis закрытие
        收盘 收盘价 收盤 收盤價 終値 종가 clot clspric penutupan settle settlement last lasttraded lasttrade latest
        trdprc1 letzter dernier último última ultimo ostatnio ostatni zuletzt şimdi terakhir prc prccd dlyprc dlyclose
        unadjustedclose unadjclose rawclose price unitnav 单位净值 净值 淨值 基準価額 기준가""",
    "level": """nav netassetvalue value obsvalue level indexlevel indexvalue mid rate spot wert valeur
        valeurliquidative valor wartość""",
    "open": """open opening first eröffnung eröffnungskurs erster ouverture ouv premier apertura abertura otwarcie
        otwarcia acilis открытие откр 开盘 开盘价 開盤 開盤價 始値 시가 prcod opnpric openprc pembukaan""",
    "high": """high highest max maximum dayhigh hoch tageshoch höchst höchstkurs haut plushaut máximo máxima máx
        najwyższy maks maksimum maksymalny massimo hoog yüksek максимум макс 最高 最高价 最高價 高値 고가 prchd askhi
        hghpric high1 tertinggi""",
    "low": """low lowest min minimum daylow tief tagestief tiefst tiefstkurs bas plusbas mínimo mínima najniższy
        minimalny laag düşük минимум мин 最低 最低价 最低價 安値 저가 prcld bidlo lwpric low1 terendah""",
    "return": """ret dlyret return returns dailyreturn totalreturn logreturn logret simplereturn return% rendite
        rendement rendimiento rentabilidad retorno zwrot stopazwrotu pnl pl dailypnl dailypl profit profitloss""",
    "implied": "impliedvol impliedvolatility implvol impvol iv30 atmiv impliedvol% impliedvolatility%",
    "volume": "volume vol volumen wolumen umsatz stücke turnover obrót объем 成交量 出来高 거래량",
    "split": "split splits stocksplit stocksplits splitcoefficient",
    "factor": "splitfactor splitratio cfacpr ajexdi",
    "distribution": "dividend dividends dividendamount divcash exdividend capitalgains distribution distributions",
    "other": """change chg change% %change chg% %chg % netchange pctchange changepercent var var% variation variación
        variação veränderung zmiana zmiana% pe pb openint openinterest bid ask
        vwap prevclose previousclose marketcap shares sharesoutstanding shrout retx trades count closetime timeclose per
        id no nr row unnamed unnamed0 year month week weekday netassets totalnetassets aum""",
}
_FACTORS = frozenset(_listed("factor faktor ratio coefficient 因子 係数"))
_FILLERS = frozenset(
    _listed("price prices px kurs preis cours prix precio preço prezzo cena цена de du do di in en 円 元")
)
_ADJUSTED = frozenset(
    _listed("""adj adjusted bereinigt bereinigter angepasst angepasster ajusté ajustée ajustado ajustada aj ajus
    skorygowany skorygowane skorygowana rettificata 調整後""")
)
_AFFIXES = "|".join(
    _listed("""adjustment adjusted adj reinvested fixed$ 調整後 調整 修正後 修正 分配金再投資 再投資 调整后 前复权
    后复权 复权 還原 수정""")
)
"""What marks an adjusted price only when it is joined to a known name, with or without a space."""
_ADJUSTED_FOR = frozenset(_listed("for and or split splits dividend dividends capital gain distributions"))
_UNITS = CURRENCIES | frozenset(_listed("unit units points pts shares percent % pence cents local yyyy mm dd"))
_KNOWN = {name: (role, rank) for role, names in _ROLES.items() for rank, name in enumerate(_listed(names))}

_MONTHS = """january januar jänner janvier enero janeiro styczeń stycznia gennaio januari
    february februar février febrero fevereiro luty lutego febbraio februari
    march märz maerz mrz mars marzo março marzec marca maart mrt
    april avril abril kwiecień kwietnia aprile
    may mai mayo maio maj maja maggio mei
    june juni juin junio junho czerwiec czerwca giugno
    july juli juillet julio julho lipiec lipca luglio
    august août agosto sierpień sierpnia augustus
    september septembre septiembre setembro wrzesień września settembre
    october oktober octobre octubre outubro październik października ottobre
    november novembre noviembre novembro listopad listopada
    december dezember décembre diciembre dezembro grudzień grudnia dicembre"""
MONTHS = {
    name[:length]: str(number)
    for number, names in enumerate(_MONTHS.splitlines(), start=1)
    for name in _listed(names)
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # juin or juillet
}
DATE_WORDS = frozenset(MONTHS).union(
    name[:length]
    for name in _listed("""monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch
    donnerstag freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miércoles
    jueves viernes sábado domingo segunda terça quarta quinta sexta feira poniedziałek wtorek środa czwartek piątek
    sobota niedziela st nd rd th er de del of r m 年 月 日""")
    for length in (2, 3, 4, len(name))
)


class Meaning(NamedTuple):
    """What a column's label says. Adjusted prices have the roles `adjusted close`, `adjusted open` and so on."""

    role: str = ""
    """Empty if the label is not known."""
    rank: int = 0
    """Among columns of one role, the lowest is used."""
    asset: str = ""
    """The rest of a label such as `AAPL.Close`."""


@lru_cache(maxsize=2**15)
def meaning(label: str) -> Meaning:
    """The meaning of a label that is a known name, or that starts or ends with one."""
    if (joined := re.fullmatch(r"([A-Z]{2,5})\.([A-Z][a-z]+)", label)) and (part := _whole([joined[2].lower()])):
        return part._replace(asset=joined[1])  # LOW.Adjusted is no adjusted low
    spans = list(_WORD.finditer(label[:200]))
    words = [fold(span[0]) for span in spans]
    if whole := _whole(words[1:] if re.match(r"\d[a-z]?\. ", label) else words):
        return whole
    if re.fullmatch(r"\w*[a-z][A-Z][a-z]\w*", label) and (whole := _whole(_listed(re.sub("([A-Z])", r" \1", label)))):
        return whole
    for size in range(min(len(words) - 1, 4), 0, -1):
        for known, rest in ((words[-size:], spans[:-size]), (words[:size], spans[size:])):
            if part := _whole(known):
                start = len(label[: rest[0].start()].rstrip("^"))
                return part._replace(asset=label[start : rest[-1].end()])
    return Meaning()


def role(label: str) -> str:
    """The role of a label that is a known name and nothing else."""
    found = meaning(label)
    return "" if found.asset else found.role


def is_unit(label: str) -> bool:
    """Whether a header cell gives a unit, such as `(USD)`, and not a name."""
    return all(fold(word) in _UNITS for word in _WORD.findall(label))


def currency_in(label: str) -> str | None:
    """The currency that a label such as `Close (EUR)` names."""
    named = [word for word in _WORD.findall(label) if fold(word) in CURRENCIES]
    return currency_code(named[0]) if len(named) == 1 and role(label) else None


def _whole(words: list[str]) -> Meaning | None:
    adjusted = not _ADJUSTED.isdisjoint(words)
    if adjusted:
        if words[:5] == ["close", "close", "price", "adjusted", "for"]:  # a label with its tooltip
            return Meaning("close", 0)
        words = [word for word in dict.fromkeys(words) if word not in _ADJUSTED | _ADJUSTED_FOR] or ["close"]
    key = "".join(word for word in words if word not in _FILLERS and word not in CURRENCIES)
    if not key and any(len(word) > 2 for word in _FILLERS.intersection(words)):
        key = "price"
    if key not in _KNOWN and (stem := re.sub(f"^({_AFFIXES})|({_AFFIXES})$", "", key)) != key:
        key = stem
        adjusted = True
    if adjusted and key in _FACTORS:
        return Meaning("factor", 0)
    key = key if key in _KNOWN else re.sub("price$|per(share|unit)$|utc$|yyyymmdd$|ddmmyyyy$|mmddyyyy$", "", key)
    if key not in _KNOWN:
        return None
    found, rank = _KNOWN[key]
    if adjusted and found in ("open", "high", "low", "close", "level"):
        found = f"adjusted {found.replace('level', 'close')}"
    return Meaning(found, rank)
