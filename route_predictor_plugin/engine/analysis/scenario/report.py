"""A scenario's report for a councillor: one HTML page that needs no other file."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from html import escape
from itertools import chain, repeat
from operator import attrgetter
from os import PathLike
from pathlib import Path

from ....layers import GAIN, LOSS
from ....openstreetmap import OSM_CREDIT
from ....paths import full_path
from ...core.errors import InputError
from ...reading.table import counted
from ...roads.classes import osm_class
from ...storage.contents import Contents
from ...writing.saving import check_output, replacing
from ..changes.plain_words import distance_text
from .answers import ClassChange, Option, ScenarioResult, StreetChange
from .counts import GOOD_GEH, CountFit, CountSite
from .report_disclosure import FEWEST_DRIVERS, FEWEST_TRIPS, Disclosure, Section
from .report_map import Maps, Marker

_MOST_STREETS = 5  #: Of those that gain, and again of those that lose.
_MOST_SITES = 25
_SAME_SHARE = 0.05  #: Options whose extra travel differs by less than this share are a tie.
_WITHHELD = "withheld"
_STYLE = """
body{font:15px/1.45 system-ui,sans-serif;color:#1a1a1a;background:#fff;max-width:52em;
margin:2em auto;padding:0 1em;overflow-wrap:break-word}
h1{font-size:1.7em;margin:0 0 .5em}h2{font-size:1.25em;margin:1.6em 0 .4em}
h3{font-size:1em;margin:1.2em 0 .3em}h2,h3{break-after:avoid}p,ul{margin:.5em 0}
.headline{font-size:1.15em;border-left:4px solid #1a1a1a;padding-left:.8em}
table{border-collapse:collapse;width:100%;margin:.5em 0;font-variant-numeric:tabular-nums}
td,th{padding:.15em .6em;border-bottom:1px solid #ccc;text-align:right}
thead th{border-bottom:2px solid #1a1a1a;vertical-align:bottom}td{white-space:nowrap}
th:first-child{text-align:left;padding-left:0}tbody th{font-weight:400}
table,figure{break-inside:avoid}figure{margin:.6em 0}figcaption,footer{font-size:.85em;color:#555}
footer{margin-top:1em}.option th:first-child{width:60%}svg{display:block;width:100%;font-size:14px}
.map{border:1px solid #999;box-sizing:border-box}
.number{font-size:12px;font-weight:700;text-anchor:middle}
@page{margin:16mm}
@media print{body{font-size:9.5pt;margin:0;max-width:none}.option{break-before:page}}
"""


def report_path(report: str | PathLike[str], *, overwrite: bool) -> Path:
    """Where the report would be written. Call it before the work, to refuse a bad name at once."""
    path = full_path(report)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report cannot be written as '{path.name}'; end it in .html.")
    check_output(path, overwrite=overwrite)
    return path


def write_report(
    contents: Contents, result: ScenarioResult, path: Path, *, overwrite: bool
) -> None:
    page = "\n".join(_Report(contents, result).page())
    with replacing(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


class _Report:
    def __init__(self, contents: Contents, result: ScenarioResult) -> None:
        self._contents, self._result, self._options = contents, result, result.options
        self._unit = result.demand.unit
        self._disclosure = Disclosure(contents, result)
        self._sections = [self._disclosure.sections(option) for option in result.options]
        self._maps = Maps(contents.network, result.options, chain(*self._sections))

    def page(self) -> Iterator[str]:
        title = "The effect on traffic of " + " or ".join(f"“{o.name}”" for o in self._options)
        yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width,initial-scale=1">'
        yield f"{_tag('title', title)}<style>{_STYLE}</style></head><body>{_tag('h1', title)}"
        yield '<div class="headline">'
        yield from (_tag("p", text) for text in self._headlines())
        yield "</div>"
        yield _tag("p", self._caveat())
        yield "<h2>The figures</h2>"
        yield self._figures()
        yield _tag("p", self._key())
        yield _tag("p", self._result.demand.description)
        yield from self._classes()
        for option, sections in zip(self._options, self._sections, strict=True):
            yield from self._option(option, sections)
        if self._result.counts:
            yield from self._counts(self._result.counts)
        yield from self._assumptions()
        yield f"<footer>Made with Route Predictor on {_day(date.today())}.</footer></body></html>"

    def _headlines(self) -> list[str]:
        return [*map(self._headline, self._options), *self._comparison()]

    def _headline(self, option: Option) -> str:
        affected, cut_off = option.trips_affected, option.trips_cut_off
        if self._disclosure.is_none(affected):
            if self._disclosure.is_none(cut_off):
                return f"“{option.name}” changes no trip's route or time."
            return f"“{option.name}” leaves {self._in_words(cut_off)} with no route."
        text = f"“{option.name}” affects {self._in_words(affected)}."
        if not self._disclosure.hides_detours(option):
            text = (
                f"“{option.name}” affects about {self._in_words(affected)}, or"
                f" {self._share(affected)} of all. On average {_detour(option)}."
            )
            if _saves_nothing(option):
                text += (
                    " So it brings no saving overall. It forces no detour either: drivers do not"
                    " all take the best route, and the model sends some this way although it is"
                    " longer for them."
                )
        if not self._disclosure.is_none(cut_off):
            text += f" It leaves {self._in_words(cut_off)} with no route at all."
        return text

    def _comparison(self) -> list[str]:
        """Which option costs least, by time or else by distance, with any catch."""
        if len(self._options) < 2 or any(map(self._disclosure.hides_detours, self._options)):
            return []
        what = "distance" if self._result.extra_minutes is None else "time"
        ranked = [each for each in self._options if not _saves_nothing(each)]
        sentences = []
        if min(map(_extra_travel, self._options)) >= 0:
            sentences.append(f"No option saves travel {what}.")
        if len(ranked) > 1:
            among = "these options" if len(ranked) == len(self._options) else "the others"
            sentences += [
                f"“{each.name}” is not ranked, as nobody has to use it."
                for each in self._options
                if _saves_nothing(each)
            ]
            sentences += self._ranking(sorted(ranked, key=_extra_travel), among, what)
        sentences.append("This weighs only travel, and not safety, noise or cost.")
        return [" ".join(sentences)]

    def _ranking(self, options: list[Option], among: str, what: str) -> list[str]:
        """`options` has the best first."""
        best, second, *_ = options
        least, next_least = _extra_travel(best), _extra_travel(second)
        if next_least - least <= _SAME_SHARE * max(abs(least), abs(next_least)):
            sentences = [f"“{best.name}” and “{second.name}” differ little in total travel {what}."]
        else:
            verb = "saves the most" if least < 0 else "adds the least"
            sentences = [f"Of {among}, “{best.name}” {verb} travel {what} in all."]
            mildest = min(options, key=_extra_per_trip)
            if least > 0 and _extra_per_trip(mildest) < (1 - _SAME_SHARE) * _extra_per_trip(best):
                sentences.append(
                    f"That is because it affects fewer trips: “{mildest.name}” adds less to each."
                )
        shortest = min(options, key=attrgetter("extra_km"))
        if best.extra_km - shortest.extra_km > _SAME_SHARE * abs(best.extra_km):
            sentences.append(f"“{shortest.name}” does best on distance.")
        cut_off = sorted(options, key=attrgetter("trips_cut_off"))
        if not self._disclosure.is_none(cut_off[-1].trips_cut_off - cut_off[0].trips_cut_off):
            sentences.append(
                f"That does not count the trips left with no route: “{cut_off[-1].name}” has most."
            )
        if best.moved_km > min(each.moved_km for each in options):
            sentences.append(
                f"In “{best.name}”, some trips stop short of a closed street, and the rest of their"
                " way is not counted."
            )
        return sentences

    def _caveat(self) -> str:
        text = (
            "These are a model's estimates of the routes that drivers would take. Congestion is not"
            " modelled, so queues on the streets that gain traffic would add to the delay."
        )
        if self._result.counts:
            return f"{text} {_trust(self._result.counts)}"
        if self._result.demand.is_recorded:
            return f"{text} The figures count a sample of recorded trips, and not all the traffic."
        return text

    def _figures(self) -> str:
        rows = [
            ["Trips affected", *(self._trips(each.trips_affected) for each in self._options)],
            ["Trips left with no route", *(self._trips(o.trips_cut_off) for o in self._options)],
            [
                "Trips with an end on a closed street",
                *(self._trips(each.trips_moved) for each in self._options),
            ],
        ]
        detours: list[tuple[str, str, Callable[[float], str]]] = [
            ("Extra distance in all (vehicle-km)", "extra_km", _number),
            ("Extra time in all (vehicle-minutes)", "extra_minutes", _number),
            ("Extra distance per affected trip", "extra_km_per_trip", _distance),
            ("Extra time per affected trip", "extra_minutes_per_trip", _time),
        ]
        for label, name, text_of in detours:
            amounts = [getattr(each, name) for each in self._options]
            if any(amount is not None for amount in amounts):
                cells = map(self._extra, self._options, amounts, repeat(text_of))
                rows.append([label, *cells])
        return _table([f"In {self._unit}", *(each.name for each in self._options)], rows)

    def _key(self) -> str:
        """What the marks in the tables mean."""
        fit, few = self._result.counts, self._fewer_than()
        if not fit:
            return f"A figure of {few} trips is withheld, so that nobody can be picked out."
        return (
            f"{fit.rough_note} So “{few}” means fewer than {FEWEST_TRIPS} trips. Such a figure is"
            " withheld, so that nobody can be picked out."
        )

    def _classes(self) -> Iterator[str]:
        before = _km_by_class(self._options[0], attrgetter("before_km"))
        extra = [_km_by_class(option, attrgetter("extra_km")) for option in self._options]
        # A class on which nothing changes in any option would only lengthen the table.
        changed = dict.fromkeys(name for km in extra for name in km if round(km[name], 1))
        if not changed or all(map(self._disclosure.hides_detours, self._options)):
            return
        rows = [
            [
                name,
                _number(before[name]),
                *map(
                    self._extra,
                    self._options,
                    [round(km[name], 1) for km in extra],
                    repeat(_number),
                ),
            ]
            for name in sorted(changed, key=lambda name: -before[name])
        ]
        yield "<h2>Distance travelled on each kind of road</h2>"
        yield _table(["Vehicle-km", "Before", *(each.name for each in self._options)], rows)

    def _option(self, option: Option, sections: list[Section]) -> Iterator[str]:
        gains, losses = (
            self._disclosure.streets(streets, sections)[:_MOST_STREETS]
            for streets in (option.gains, option.losses)
        )
        listed = list(enumerate(gains + losses, start=1))
        markers = [
            Marker(number, GAIN if street.change > 0 else LOSS, own)
            for number, (street, own) in listed
        ]
        yield f'<section class="option">{_tag("h2", option.name)}'
        yield _tag("p", option.description)
        yield f"<figure>{self._maps.draw(option, sections, markers)}"
        yield self._maps.legend(option, self._disclosure.least, self._unit)
        caption = (
            f"Changes of less than {_number(math.ceil(self._disclosure.least))} are not drawn."
        )
        if len(self._options) > 1:
            caption += " All the maps have the same scale."
        yield f"{_tag('figcaption', f'{caption} {_credit(self._contents)}')}</figure>"
        rows = [self._street_row(number, street) for number, (street, _) in listed]
        for verb, own in (("gain", rows[: len(gains)]), ("lose", rows[len(gains) :])):
            if own:
                yield _table([f"Streets that {verb} most", "Before", "After", "Change", "%"], own)
        if not listed:
            yield "<p>No street's traffic changes by enough to be shown.</p>"
        yield "</section>"

    def _street_row(self, number: int, street: StreetChange) -> list[str]:
        # With the change and one of the two flows, the other could be worked out.
        is_withheld = any(map(self._disclosure.is_too_few, (street.before, street.after)))
        before, after = self._trips(street.before), self._trips(street.after)
        change = _number(round(street.change), "+") + self._mark(street.change)
        if is_withheld:
            # A range that follows from the two cells beside it, and so tells nothing more.
            most = float(f"{round(max(street.before, street.after)):.3g}")
            least = max(most - math.ceil(self._disclosure.least), math.ceil(self._disclosure.least))
            sign = math.copysign(1, street.change)
            change = f"{_number(sign * least, '+')} to {_number(sign * most, '+')}"
        percent = "" if is_withheld or street.percent is None else f"{street.percent:+,.0f}%"
        return [f"{number}. {street.name}", before, after, change, percent.replace("-", "−")]

    def _counts(self, fit: CountFit) -> Iterator[str]:
        yield "<h2>How well the model matches the traffic counts</h2>"
        yield _tag("p", fit.summary)
        yield _tag(
            "p",
            "To test it, each street's counts were hidden, and estimated from the others. GEH is"
            f" the usual measure of such a miss, and below {GOOD_GEH:.0f} is good.",
        )
        used = [site for site in fit.sites if site.modelled is not None]
        rows = [
            [
                f"{site.site or f'Row {site.row}'}: {site.street}",
                f"{site.count:,.0f}",
                *self._estimate(site),
            ]
            for site in sorted(used, key=lambda site: -(site.count or 0))[:_MOST_SITES]
        ]
        if not self._disclosure.has_few_drivers:
            yield _table([f"In {fit.unit}", "Counted", "Estimated", "GEH"], rows)
        if len(used) > _MOST_SITES:
            yield _tag("p", f"These are the {_MOST_SITES} busiest of {len(used):,} counts.")
        if unused := len(fit.sites) - len(used):
            yield _tag("p", f"{counted(unused, 'other count')} could not be used.")

    def _estimate(self, site: CountSite) -> list[str]:
        """A site's estimate and its GEH. With the count, either would give the other."""
        if site.modelled_left_out is None:
            return ["", ""]
        if self._disclosure.is_too_few(site.modelled or 0.0):
            return [f"fewer than {FEWEST_TRIPS} trips", _WITHHELD]
        estimate = _number(round(site.modelled_left_out)) + self._mark(site.modelled or 0.0)
        return [estimate, f"{site.geh_left_out:.1f}"]

    def _assumptions(self) -> Iterator[str]:
        fit = self._result.counts
        notes = [note for note in self._result.notes if not fit or note != fit.summary]
        yield "<h2>The data, and what the figures assume</h2>"
        yield _list([_evidence(self._contents), *notes, self._privacy()])
        for option in self._options:
            is_too_few = self._disclosure.is_too_few
            if shown := [
                each for each in option.notes if not is_too_few(option.trips_behind(each))
            ]:
                yield _tag("h3", option.name) + _list(shown)

    def _privacy(self) -> str:
        if self._disclosure.has_few_drivers:
            return (
                f"The trips are those of fewer than {FEWEST_DRIVERS} drivers, so their routes and"
                " detours are withheld."
            )
        return (
            f"So that nobody can be picked out, figures of fewer than {FEWEST_TRIPS} trips are"
            " withheld, as are streets whose change could be the habit of one or two drivers."
        )

    def _trips(self, trips: float) -> str:
        if self._disclosure.is_none(trips):
            return "0"
        if self._disclosure.is_too_few(trips):
            return self._fewer_than()
        return _number(round(trips)) + self._mark(trips)

    def _fewer_than(self) -> str:
        return f"fewer than {_number(math.ceil(self._disclosure.least))}"

    def _mark(self, trips: float) -> str:
        fit = self._result.counts
        return "*" if fit and fit.is_rough(trips) else ""

    def _in_words(self, trips: float) -> str:
        """With the unit; and, if few trips were scaled up to it, with their number."""
        fit, text = self._result.counts, f"{self._trips(trips).removesuffix('*')} {self._unit}"
        if not fit or not fit.is_rough(trips):
            return text
        behind = f"only {_number(round(trips / fit.factor))}"
        if self._disclosure.is_too_few(trips):
            behind = f"fewer than {FEWEST_TRIPS}"
        source = "recorded trips" if self._result.demand.is_recorded else "trips of the table"
        return f"{text} (scaled up from {behind} {source})"

    def _share(self, trips: float) -> str:
        return f"{_number(100 * trips / self._result.demand.trips, digits=2)}%"

    def _extra(self, option: Option, amount: float | None, text_of: Callable[[float], str]) -> str:
        if self._disclosure.hides_detours(option):
            return _WITHHELD
        if amount is None:
            return ""
        text = text_of(abs(amount))
        if text == text_of(0.0):
            return text
        return f"{'−' if amount < 0 else '+'}{text}{self._mark(option.trips_affected)}"


def _extra_travel(option: Option) -> float:
    return option.extra_km if option.extra_minutes is None else option.extra_minutes


def _extra_per_trip(option: Option) -> float:
    return _extra_travel(option) / option.trips_affected if option.trips_affected else 0.0


def _saves_nothing(option: Option) -> bool:
    """Whether an option that only offers new or quicker ways adds to travel all the same."""
    return not option.restricts and _extra_per_trip(option) > 0


def _distance(km: float) -> str:
    return distance_text(1000 * km)


def _time(minutes: float) -> str:
    if minutes < 1.5:
        return counted(round(60 * minutes), "second")
    return counted(round(minutes, 1), "minute")


def _detour(option: Option) -> str:
    """Such as "each goes 350 m farther, and takes 48 seconds longer"."""
    km, minutes = option.extra_km_per_trip or 0.0, option.extra_minutes_per_trip
    text = f"each goes {_distance(abs(km))} {'less' if km < 0 else 'farther'}"
    if _distance(abs(km)) == _distance(0):
        text = "each goes as far as today"
    if minutes is None:
        return text
    if _time(abs(minutes)) == _time(0):
        return f"{text}, and takes as long as today"
    return f"{text}, and takes {_time(abs(minutes))} {'less' if minutes < 0 else 'longer'}"


def _trust(fit: CountFit) -> str:
    text = f"A sample of trips was scaled up to {counted(fit.sites_used, 'traffic count')}"
    if fit.median_error is None:
        return f"{text}, too few to test the result."
    return f"{text}; on a typical counted street, the estimate is off by {fit.median_error:.0%}."


def _evidence(contents: Contents) -> str:
    """What the model learned from, and when."""
    table = contents.matched.table
    if not len(table):
        return "No local trips were recorded, so routes are chosen as in other cities."
    text = f"The study holds {counted(table['trip'].nunique(), 'recorded trip')}"
    if table["departure"].isna().all():
        return f"{text}, with no dates. They show which routes drivers choose."
    first, last = _day(table["departure"].min()), _day(table["departure"].max())
    when = f"on {first}" if first == last else f"from {first} to {last}"
    return (
        f"{text}, made {when}. They show which routes drivers chose then, and how fast they went."
    )


def _credit(contents: Contents) -> str:
    """A study does not record where its roads came from, but OpenStreetMap's classes are a sign."""
    if any(OSM_CREDIT in finding.value for finding in contents.findings):
        return f"Roads {OSM_CREDIT}."
    classes = contents.network.table["class"].value_counts(normalize=True)
    if sum(share for name, share in classes.items() if name and osm_class(name) == name) > 0.5:
        return f"Roads, where taken from OpenStreetMap: {OSM_CREDIT}."
    return "Roads: the layer that the study was made from."


def _km_by_class(option: Option, km_of: Callable[[ClassChange], float]) -> dict[str, float]:
    """By the class's name in plain words. A slip road counts with the class that it serves."""
    km: dict[str, float] = defaultdict(float)
    for each in option.classes:
        name = each.name.removesuffix("_link").replace("_", " ").capitalize()
        km[name or "Unknown"] += km_of(each)
    return km


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _number(amount: float, sign: str = "", digits: int = 3) -> str:
    """Rounded to `digits` significant digits, and to at most two decimals."""
    rounded = round(float(f"{amount:.{digits}g}"), 2)
    return f"{rounded:{sign},.12g}".replace("-", "−") if rounded else "0"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _list(items: Iterable[str]) -> str:
    body = "".join(_tag("li", item) for item in items)
    return f"<ul>{body}</ul>" if body else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(_tag("th", cell) for cell in header)
    body = "".join(
        f"<tr>{_tag('th', label)}{''.join(_tag('td', cell) for cell in cells)}</tr>"
        for label, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
