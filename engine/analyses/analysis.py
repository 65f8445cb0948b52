"""What an analysis offers to the command line, `run`, the report and `export`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import pandas as pd
from numpy.typing import NDArray

from coexa.engine.analyses.results import Results
from coexa.engine.analyses.running import Step
from coexa.engine.core.files import Writer
from coexa.engine.core.keys import key_of
from coexa.engine.store.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


@dataclass(frozen=True)
class Section:
    """A page of the report. One that is named but never declared has no introduction."""

    name: str
    introduction: str = ""


@dataclass(frozen=True)
class Finding:
    """What was found, in a few sentences that explain their terms.

    `section` is the report's page about it, and `figure` names a picture for the first page.
    A weak or empty result `is_warning`.
    """

    section: str
    headline: str
    detail: str
    is_warning: bool = False
    figure: str = ""


@dataclass(frozen=True)
class ReportFigure:
    """`name` is its file's, and never holds users' text. It replaces an earlier one so named.

    With no `inputs`, as `showing` gives them, it is drawn again after any change to the study.
    """

    name: str
    section: str
    title: str
    caption: str
    draw: "Callable[[], Figure]"
    inputs: str = ""


def showing(
    figures: Iterable[ReportFigure], *sources: Result[Any, Any] | pd.DataFrame | None
) -> Iterator[ReportFigure]:
    """Figures that show only those results and tables, the samples and the genes' names."""
    inputs = key_of([s.to_csv() if isinstance(s, pd.DataFrame) else s and s.key for s in sources])
    return (replace(figure, inputs=inputs) for figure in figures)


@dataclass(frozen=True)
class ReportTable:
    """A table on a page of the report. `meanings` explains its columns, by title.

    Columns titled gene, gene_a, gene_b, module (as `Modules.names` gives it) or metagene are
    links, and each row is also shown on the pages that it links to.
    """

    section: str
    title: str
    table: pd.DataFrame
    note: str = ""
    meanings: Mapping[str, str] | None = None


@dataclass(frozen=True)
class PageData:
    """JSON values and arrays for the report's script, and the genes whose expression it shows."""

    values: Mapping[str, object]
    genes: NDArray[Any] | None = None


@dataclass(frozen=True)
class Paragraph:
    """Of the Methods text, with the full references that it cites."""

    text: str
    references: tuple[str, ...] = ()


@dataclass(frozen=True)
class Export:
    """One file in another program's `format`, and the name of the result that it is `of`."""

    format: str
    file: str
    write: Writer
    of: str = ""
    by_default: bool = True
    is_of_a_module: bool = False  # these, and no others, are written for chosen modules


class Analysis(Generic[T]):
    """`function` is the public one. Its signature and its docstring's Args make the command.

    Everything else is optional: by default an analysis takes no part in it. `FORMATS` are
    those that it exports once it has a result, so that `export` can say what to run first.
    """

    FORMATS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, function: Callable[..., T]) -> None:
        self.function = function

    def steps(self) -> Iterable[Step]:
        """What it does in `coexa.run`."""
        return ()

    def summary(self, result: T) -> Iterable[str | pd.DataFrame]:
        """What its command prints. A table is printed as a TSV."""
        return [repr(result)]

    def sections(self, results: Results) -> Iterable[Section]:
        return ()

    def findings(self, results: Results) -> Iterable[Finding]:
        return ()

    def methods(self, results: Results) -> Iterable[Paragraph]:
        return ()

    def figures(self, results: Results) -> Iterable[ReportFigure]:
        return ()

    def tables(self, results: Results) -> Iterable[ReportTable]:
        return ()

    def page_data(self, results: Results) -> PageData:
        return PageData({})

    def exports(self, results: Results) -> Iterable[Export]:
        return ()

    def summary_columns(self, subject: Result[Any, Any]) -> pd.DataFrame | None:
        """What it has learnt of each module or metagene of `subject`, such as its `term`.

        The table has the subject's key columns, and the new ones.
        """
        return None

    def gene_columns(self, results: Results) -> pd.DataFrame | None:
        """Attributes for the nodes of an exported network, indexed by gene."""
        return None
