"""The one place in which users' tables, columns and labels are read, checked and made numbers."""

from ._columns import (
    TICKS_A_DAY,
    ColumnCoding,
    Kind,
    describe,
    encode_table,
    is_plain,
    kind_of,
    read_matrix,
    read_numbers,
    refuse_covariance,
)
from ._design import Design, Term
from ._frames import as_pandas, as_rows, as_table, is_table, unmask
from ._labels import as_labels, find_respelt, preview, spelling
from ._rows import distinct_rows, find_originals, merge_copies, shuffle_rows, sort_columns
from ._spread import center_and_spread, standardize
