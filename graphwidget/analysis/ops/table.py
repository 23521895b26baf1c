"""What each op computes, whatever a framework or a file format calls it."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from graphwidget.model import Node


class Category(Enum):
    PRODUCT = auto()
    CONVOLUTION = auto()
    ATTENTION = auto()
    RECURRENT = auto()
    EMBEDDING = auto()
    NORMALIZATION = auto()
    POOLING = auto()
    RESIZE = auto()
    ACTIVATION = auto()
    SOFTMAX = auto()
    DROPOUT = auto()
    ELEMENTWISE = auto()
    REDUCTION = auto()
    CUMULATIVE = auto()
    SORT = auto()
    LOSS = auto()
    RESHAPE = auto()
    TRANSPOSE = auto()
    BROADCAST = auto()
    COPY = auto()
    CAST = auto()
    INDEX = auto()
    """Takes the elements that slices or integers select, as `x[:, 1:]` does."""
    GATHER = auto()
    """Takes the elements that another array lists."""
    JOIN = auto()
    SPLIT = auto()
    PAD = auto()
    REPEAT = auto()
    REORDER = auto()
    WRITE = auto()
    """Gives its first operand with some elements replaced."""
    CREATE = auto()
    """Its result depends on no operand's elements."""
    RANDOM = auto()
    CONTROL = auto()
    UNKNOWN = auto()


class Meaning(NamedTuple):
    category: Category
    name: str
    """The first of the op's spellings in the table; its `short_name` if the table lacks it."""


# Entries are short names. Those joined by `|` are spellings of one op.
_TABLE = {
    Category.PRODUCT: """
        matmul|mm|bmm|mv|rmatmul|imatmul|batchmatmul|batchmatmulv2|matmulv2|matmulext|batchmatmulext
        |matmulinteger|fusedmatmul|intmm|scaledmm linear|dense fullyconnected gemm dot inner
        addmm|baddbmm|addmv outer|ger tensordot dotgeneral einsum bilinear groupedmm addbmm
        quantizedmatmul|matmulnbits|qlinearmatmul|lineardynamic""",
    Category.CONVOLUTION: """
        conv|conv1d|conv2d|conv3d|convolution|convgeneral|convgeneraldilated|conv2dext|convinteger
        |fusedconv|depthwiseconv2d|qlinearconv
        convtranspose|convtranspose1d|convtranspose2d|convtranspose3d|conv2dtranspose
        |conv3dtranspose|transposeconv""",
    Category.ATTENTION: """
        attention|scaleddotproductattention|scaleddotproductflashattention
        |scaleddotproductflashattentionforcpu|scaleddotproductefficientattention
        |scaleddotproductcudnnattention|scaleddotproductattentionmath|flashattn
        multiheadattentionforward nativemultiheadattention multiheadattention groupqueryattention
        transformerencoderlayerfwd flexattention""",
    Category.RECURRENT: """
        lstm|unidirectionalsequencelstm gru rnn|rnntanh|rnnrelu|unidirectionalsequencernn
        lstmcell grucell rnncell|rnntanhcell|rnnrelucell""",
    Category.EMBEDDING: "embedding|embeddinglookup embeddingbag",
    Category.NORMALIZATION: """
        layernorm|nativelayernorm|layernormalization|layernormext|skiplayernormalization
        rmsnorm|rmsnormalization|simplifiedlayernormalization|fusedrmsnorm
        batchnorm|nativebatchnorm|nativebatchnormlegit|nativebatchnormlegitnotraining
        |nativebatchnormlegitfunctional|cudnnbatchnorm|batchnormalization|batchnormext
        |batchnorm1d|batchnorm2d|batchnorm3d
        groupnorm|nativegroupnorm|groupnormalization instancenorm|instancenormalization
        localresponsenorm|lrn|localresponsenormalization
        normalize|l2normalization|l2normalize|lpnormalization weightnorm standardize""",
    Category.POOLING: """
        maxpool|maxpool1d|maxpool2d|maxpool3d|maxpool1dwithindices|maxpool2dwithindices
        |maxpool3dwithindices|reducewindowmax
        avgpool|avgpool1d|avgpool2d|avgpool3d|averagepool|averagepool2d|reducewindowsum
        adaptiveavgpool|adaptiveavgpool1d|adaptiveavgpool2d|adaptiveavgpool3d|globalaveragepool
        adaptivemaxpool|adaptivemaxpool1d|adaptivemaxpool2d|adaptivemaxpool3d|globalmaxpool
        pool|pool2d|pool3d|lppool|lppool1d|lppool2d|reducewindow|reducewindowmin""",
    Category.RESIZE: """
        interpolate|resize|upsample|resizebilinear|resizenearestneighbor|upsamplenearest1d
        |upsamplenearest2d|upsamplebilinear2d|upsamplebicubic2d|bilinearinterp|nearestinterp""",
    Category.ACTIVATION: """
        relu relu6 leakyrelu prelu rrelu elu selu celu gelu|fastgelu|geluapprox|biasgelu|geluext
        silu|swish quickgelu mish sigmoid|logistic|expit logsigmoid tanh hardtanh softplus softsign
        hardswish|hswish hardsigmoid|hsigmoid threshold|thresholdedrelu hardshrink softshrink
        tanhshrink glu""",
    Category.SOFTMAX: "softmax|safesoftmax logsoftmax softmin gumbelsoftmax",
    Category.DROPOUT: """
        dropout|nativedropout|dropout1d|dropout2d|dropout3d|featuredropout|alphadropout
        |featurealphadropout|dropoutext""",
    Category.ELEMENTWISE: """
        add|radd|iadd|addv2|addany|addn|addext|addscalar|biasadd sub|subtract|isub|subext|subscalar
        rsub mul|multiply|rmul|imul|muls scale div|divide|truediv|truedivide|realdiv|itruediv|divs
        rdiv|rtruediv floordiv|floordivide|rfloordiv mod|remainder|fmod|rem|floormod|rmod
        pow|power|integerpow|floatpower|elementwisepow rpow neg|negative positive|pos
        abs|absolute|fabs sign|sgn square sqrt rsqrt cbrt reciprocal exp exp2 expm1 log log2 log10
        log1p logit logaddexp xlogy sin cos tan asin|arcsin acos|arccos atan|arctan atan2|arctan2
        sinh cosh asinh|arcsinh acosh|arccosh atanh|arctanh erf erfc erfinv lgamma digamma hypot
        floor ceil round|rint|around trunc|fix frac maximum|fmax minimum|fmin nantonum lerp addcmul
        addcdiv meann clamp|clip|clipbyvalue clampmin clampmax squareddifference copysign
        where|selectn|selectv2 maskedfill tril triu trilu rope|rotaryembedding
        eq|equal ne|notequal lt|less|lessthan|lessscalar le|lessequal|lessorequal
        gt|greater|greaterthan ge|greaterequal|greaterorequal isclose
        isnan isinf isfinite isposinf isneginf isreal signbit
        and|logicaland|bitwiseand|iand or|logicalor|bitwiseor|ior|ror
        xor|logicalxor|bitwisexor not|logicalnot|bitwisenot|invert
        lshift|shiftleft|leftshift rshift|shiftrightlogical|shiftrightarithmetic|rightshift
        real imag conj|conjugate angle complex polar
        fakequantize|fakequantizepertensoraffine|fakequantizeperchannelaffine""",
    Category.REDUCTION: """
        sum|reducesum|nansum|sumext mean|reducemean|nanmean|meanext|meanall|average
        prod|reduceprod max|amax|reducemax|nanmax min|amin|reducemin|nanmin aminmax
        argmax|argmaxext|argmaxwithvalue argmin|argminwithvalue var|nanvar|varmean
        std|nanstd|stdmean norm|vectornorm|pnorm|reducel1|reducel2 reducesumsquare
        logsumexp|reducelogsumexp all|reduceall|reduceand any|reduceany|reduceor
        median|nanmedian countnonzero""",
    Category.CUMULATIVE: "cumsum|cumsumext cumprod cummax cummin logcumsumexp|cumlogsumexp",
    Category.SORT: "sort argsort topk|topkv2",
    Category.LOSS: """
        crossentropy|crossentropyloss|crossentropywithsoftmax|softmaxcrossentropyloss
        |softmaxcrossentropywithlogits|sparsesoftmaxcrossentropywithlogits
        nllloss|nlllossforward|nlllossnd|nllloss2d|negativeloglikelihoodloss
        binarycrossentropy|bceloss
        binarycrossentropywithlogits|bcewithlogitsloss|sigmoidcrossentropywithlogits
        mseloss l1loss smoothl1loss huberloss kldiv|kldivloss ctcloss poissonnllloss
        gaussiannllloss cosineembeddingloss hingeembeddingloss marginrankingloss
        tripletmarginloss softmarginloss multimarginloss multilabelsoftmarginloss""",
    Category.RESHAPE: """
        reshape|view|viewas|reshapeas|unsafeview|viewcopy|ravel|atleast1d|atleast2d|atleast3d
        flatten|flattenext unflatten squeeze|squeezecopy unsqueeze|expanddims""",
    Category.TRANSPOSE: """
        transpose|permute|permutedims|permutecopy|transposeext t|h swapaxes|swapdims
        mt|mh|matrixtranspose|adjoint movedim|moveaxis""",
    Category.BROADCAST: "expand|expandas|broadcastto|broadcast broadcastindim broadcasttensors",
    Category.COPY: """
        identity|contiguous|ascontiguousarray|alias|clone|deepcopy|liftfreshcopy|assign
        detach|data|stopgradient""",
    Category.CAST: """
        cast|to|tocopy|type|typeas|astype|castlike|convertelementtype|float|double|half|bfloat16
        |long|int|short|bool|byte|char|cpu|cuda|deviceput|asarray|asanyarray
        quantize|quantizelinear|quantizepertensor dequantize|dequantizelinear""",
    Category.INDEX: "getitem|index slice stridedslice dynamicslice narrow select",
    Category.GATHER: """
        take|indexselect takealongaxis|takealongdim|gatherelements|gatherd gather gathernd
        maskedselect""",
    Category.JOIN: "concat|cat|concatenate|concatenation stack|pack hstack vstack",
    Category.SPLIT: """
        split|splitwithsizes|splitwithnum|splitv|chunk|tensorsplit|arraysplit|unsafesplit
        |unsafechunk|splittensor|splitwithsize unbind|unstack|unpack""",
    Category.PAD: "pad|padv2|padv3|pad3d|constantpadnd|mirrorpad|reflectionpad1d|reflectionpad2d",
    Category.REPEAT: "tile repeatinterleave",
    Category.REORDER: "flip|rev|reverse|reversev2 roll|rollstatic|rolldynamic",
    Category.WRITE: """
        setitem copy|copyto viewupdate indexput indexcopy indexadd indexfill maskedscatter
        scatter|scatterelements|scatternd|putalongaxis scatteradd|scatter-add scatterreduce
        slicescatter selectscatter dynamicupdateslice filldiagonal fill zero""",
    Category.CREATE: """
        zeros|newzeros ones|newones full|newfull|constantofshape zeroslike oneslike fulllike
        empty|newempty|emptystrided|newemptystrided|emptypermuted emptylike arange|iota|range
        linspace eye tensor|astensor|array|newtensor|scalartensor|constant shape size|symsize""",
    Category.RANDOM: """
        rand|uniform|randomuniform randn|normal|standardnormal|randomnormal randint randperm
        randlike|randomuniformlike randnlike|randomnormallike randintlike bernoulli
        multinomial|categorical randombits""",
    Category.CONTROL: "if|cond|switch while|loop scan call",
}
_MEANINGS = {
    spelling: Meaning(category, entry.partition("|")[0])
    for category, entries in _TABLE.items()
    for entry in " ".join(entries.split()).replace(" |", "|").split()
    for spelling in entry.split("|")
}
_REDUCING_ARGUMENTS = ("dim", "axis", "axes", "keepdim", "keepdims", "keep_dims")
_SHAPING = (Category.RESHAPE, Category.TRANSPOSE, Category.BROADCAST)
_SELECTING = (Category.INDEX, Category.GATHER, Category.JOIN, Category.SPLIT, Category.REPEAT)
_MOVING = frozenset((*_SHAPING, *_SELECTING, Category.COPY, Category.CAST, Category.REORDER))


@lru_cache(maxsize=4096)
def short_name(op: str) -> str:
    """An op without its framework's decoration: `aten.masked_fill_.Scalar` is `maskedfill`."""
    parts = op.split(".")
    name = parts[1] if parts[0] in ("aten", "prims") and len(parts) > 1 else parts[-1]
    return name.replace("_", "").lower()


def spellings(*wanted: Category | str) -> frozenset[str]:
    """The short names of all ops in these categories, or with these names in the table."""
    return frozenset(s for s, m in _MEANINGS.items() if m.category in wanted or m.name in wanted)


def meaning(node: Node) -> Meaning:
    """Inputs, weights and constants are `UNKNOWN`, as are ops that the table lacks."""
    name = short_name(node.op)
    if node.kind != "op":
        return Meaning(Category.UNKNOWN, name)
    if name in _AMBIGUOUS:
        name = _told_apart(node, name)
    return _MEANINGS.get(name) or Meaning(Category.UNKNOWN, name)


def category(node: Node) -> Category:
    return meaning(node).category


def only_changes_shape(node: Node) -> bool:
    """Whether its result has the elements of its operand, all of them and no others."""
    kind, name = meaning(node)
    if not (kind in _SHAPING or name == "identity") or not node.inputs:
        return False
    # `view(torch.int32)` reads the same bytes as other numbers.
    dtypes = {node.inputs[0].dtype, node.output.dtype} - {None}
    return len(node.outputs) == 1 and len(dtypes) < 2


def moves_elements(node: Node) -> bool:
    """Whether each element of its results is an element of an operand, at most cast."""
    return category(node) in _MOVING


_AMBIGUOUS = frozenset("max min sum mean select gather repeat copy rand asarray".split())  # noqa: SIM905


def _told_apart(node: Node, name: str) -> str:
    """The spelling that says which of two ops is meant, where frameworks share one for both."""
    attrs, inputs = node.attrs, node.inputs
    if name in ("max", "min"):
        shrinks = len(inputs) == 1 and inputs[0].shape != node.output.shape
        reduces = shrinks or any(key in attrs for key in _REDUCING_ARGUMENTS)
        return name if reduces else f"{name}imum"
    if name in ("sum", "mean"):
        return {"Sum": "add", "Mean": "meann"}.get(node.op, name)
    if name == "select":
        return "where" if len(inputs) > 1 else name
    if name == "gather" and "dimension_numbers" not in attrs:
        return "takealongaxis" if "dim" in attrs else "take"
    if name == "repeat":
        is_tiling = "axis" not in attrs and isinstance(attrs.get("repeats"), tuple | list)
        return "tile" if is_tiling else "repeatinterleave"
    if name == "copy" and len(inputs) == 1:
        return "identity"
    if name == "rand" and node.output.dtype == "bool":  # Python's `__rand__`.
        return "and"
    return "tensor" if name == "asarray" and not inputs else name
