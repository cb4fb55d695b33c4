"""The records through which Python, the driver and the kernels talk."""

from ctypes import Structure, c_double, c_int64

WORD = 8  # bytes in every field, and the unit of every offset
MAX_LANES, MAX_PARTS = 264, 8
APART = 16  # words that keep two counters out of each other's cache lines


class Shape(Structure):
    """The rows of one length, and the program that was traced for them."""

    _fields_ = (
        ("setup", c_int64),  # addresses: of the instructions that write the program's constants,
        ("body", c_int64),  # of those for each tile,
        ("finish", c_int64),  # of those for each batch,
        ("sources", c_int64 * 2),  # of X and T,
        ("results", c_int64 * 2),  # and of the values and gradients that go out
        ("number", c_int64),  # its position among the job's shapes
    )


class Job(Structure):
    """One run of a program.

    A batch is cut into `parts`, each with a workspace of its own, and a part into tiles of `lanes`
    samples.
    """

    _fields_ = (
        ("theta", c_int64),  # addresses: of the weights,
        ("work", c_int64),  # of the first workspace,
        ("shapes", c_int64),  # of the first Shape,
        ("index", c_int64),  # of each row's shape and its place there, or 0 for the rows of `shape`
        ("losses", c_int64),  # of the mean loss of each epoch that this run completes,
        ("update_losses", c_int64),  # and likewise of each update, or 0
        ("shape", c_int64),
        ("shape_count", c_int64),
        ("queues", c_int64),  # where, in a workspace, rows of each shape wait to fill a tile
        ("span", c_int64),  # from a weight to its optimizer state
        ("stride", c_int64),  # from one workspace to the next
        ("lanes", c_int64),
        ("parts", c_int64),
        ("share", c_int64),  # rows for each part
        ("rows", c_int64),
        ("batch", c_int64),
        ("key", c_int64),  # for shuffling
        ("seed", c_int64),  # for dropout
        ("bits", c_int64),  # enough to number the rows
        ("rule", c_int64),  # its position among the update rules
        ("settings", c_double * 5),
        ("clip_norm", c_double),
        ("updates", c_int64),  # made by the optimizer before update 0
        ("target", c_double),
        ("first", c_int64),  # the update to start at
        ("last", c_int64),  # and to stop before; lowered when the target is met
        ("stop", c_int64),  # set on Ctrl-C
        ("gap", c_int64 * APART),
        ("loss", c_double),  # the sum so far in this epoch
        ("finished", c_int64 * APART),  # the first word counts the phases done, over all parts
        ("next_phase", c_int64 * (APART * MAX_PARTS)),  # for each part, APART words apart
        ("door", c_int64 * APART),  # counts its openings and closings, so it is odd during a run
        ("inside", c_int64 * APART),  # the helpers that may be using the job
        ("waiting", c_int64 * MAX_PARTS),  # whether a part has a helper, at work or at the door
    )


class Tile(Structure):
    """The head of a workspace: the samples at hand."""

    _fields_ = (
        ("job", c_int64),  # its address
        ("shape", c_int64),  # the address of these samples' Shape
        ("set_up", c_int64),  # and of the one whose constants the workspace holds
        ("update", c_int64),  # how many came before this one
        ("count", c_int64),  # lanes that hold a sample; the others repeat the last
        ("fresh", c_int64),  # whether this is its part's first tile
        ("part", c_int64),
        ("active", c_int64),  # parts that this batch has rows for
        ("scale", c_double),  # 1 / the rows in this batch
        ("t", c_double),  # the number of this update, from 1
        ("loss", c_double),
        ("rows", c_int64 * MAX_LANES),
    )


def word(record: type[Structure], name: str) -> int:
    """A field's offset."""
    return getattr(record, name).offset // WORD
