"""The allowlists of functions and attributes that only compute and print.

A function is listed only if no arguments make it open a file, start a program, use the network, run
text as code, or return a module or another such capability. It may call a function that it is
given, because only pure functions may escape.

An attribute is listed only if the same is true of it on every object that listed functions return.
"""

import builtins

_BUILTINS = """
    abs all any ascii bin bool bytearray bytes callable chr classmethod complex dict dir divmod
    enumerate exit filter float format frozenset hasattr hash hex id input int isinstance
    issubclass iter len list map max min next object oct ord pow print property quit range repr
    reversed round set slice sorted staticmethod str sum super tuple zip NotImplemented Ellipsis
"""

_MEMBERS = {
    "abc": "ABC abstractmethod",
    "ast": """NodeTransformer NodeVisitor copy_location dump fix_missing_locations get_docstring
        get_source_segment iter_child_nodes literal_eval unparse walk AST Add
        AnnAssign Assert Assign AsyncFor AsyncFunctionDef AsyncWith Attribute AugAssign Await BinOp
        BoolOp Break Call ClassDef Compare Constant Continue Del Delete Dict DictComp Eq
        ExceptHandler Expr For FormattedValue FunctionDef GeneratorExp Global If IfExp Import
        ImportFrom JoinedStr Lambda List ListComp Load Match Module Name NamedExpr Nonlocal Not
        Pass Raise Return Set SetComp Starred Store Str Subscript Try Tuple UnaryOp While With
        Yield YieldFrom alias arg expr keyword stmt""",
    "asyncio": "gather run sleep",
    "base64": """b16decode b16encode b32decode b32encode b64decode b64encode urlsafe_b64decode
        urlsafe_b64encode""",
    "binascii": "Error crc32 hexlify unhexlify",
    "bisect": "bisect bisect_left bisect_right insort insort_left insort_right",
    "calendar": "day_name isleap month_abbr month_name monthrange timegm",
    "codecs": "decode encode",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "Callable Generator Iterable Iterator Mapping Sequence Set",
    "colorsys": "hls_to_rgb hsv_to_rgb rgb_to_hls rgb_to_hsv",
    "contextlib": "closing contextmanager nullcontext redirect_stderr redirect_stdout suppress",
    "copy": "copy deepcopy",
    "csv": "DictReader DictWriter Error QUOTE_ALL QUOTE_MINIMAL field_size_limit reader writer",
    "dataclasses": "asdict astuple dataclass field is_dataclass replace",
    "datetime": "UTC date datetime time timedelta timezone",
    "decimal": "Decimal InvalidOperation ROUND_DOWN ROUND_HALF_EVEN ROUND_HALF_UP",
    "difflib": "Differ SequenceMatcher context_diff get_close_matches ndiff unified_diff",
    "errno": "EACCES EEXIST ENOENT errorcode",
    "fnmatch": "filter fnmatch fnmatchcase translate",
    "fractions": "Fraction",
    "functools": "cache cached_property cmp_to_key lru_cache partial reduce",
    "glob": "escape",
    "gzip": "compress decompress",
    "hashlib": "file_digest blake2b blake2s md5 new sha1 sha224 sha256 sha384 sha3_256 sha512",
    "heapq": "heapify heappop heappush heappushpop merge nlargest nsmallest",
    "hmac": "compare_digest new",
    "html": "escape unescape",
    "html.parser": "HTMLParser",
    "importlib.metadata": "PackageNotFoundError requires version",
    "io": "BytesIO StringIO TextIOWrapper",
    "ipaddress": "ip_address ip_interface ip_network",
    "itertools": """accumulate batched chain combinations combinations_with_replacement compress
        count cycle dropwhile filterfalse groupby islice pairwise permutations product repeat
        starmap takewhile tee zip_longest""",
    "json": "JSONDecodeError JSONDecoder dump dumps load loads",
    "json.decoder": "JSONDecodeError",
    "keyword": "iskeyword kwlist",
    "logging": "CRITICAL DEBUG ERROR INFO WARNING debug error exception getLogger info warning",
    "math": """acos asin atan atan2 cbrt ceil comb copysign cos cosh degrees dist e erf erfc exp
        fabs factorial floor fmod fsum gamma gcd hypot inf isclose isfinite isinf isnan isqrt lcm
        lgamma log log10 log1p log2 modf nan perm pi pow prod radians sin sinh sqrt tan tanh tau
        trunc exp2 expm1 nextafter sumprod""",
    "operator": "add eq ge gt itemgetter le lt mul ne neg sub truediv",
    "os": "cpu_count fspath getpid getuid linesep name pathsep urandom",
    "os.path": "commonpath commonprefix isabs",
    "pathlib": "PurePath PurePosixPath PureWindowsPath",
    "platform": "machine python_implementation python_version release system",
    "plistlib": "dumps load loads",
    "pprint": "pformat pp pprint",
    "random": "Random choice choices gauss randint random randrange sample seed shuffle uniform",
    "re": """A ASCII DOTALL I IGNORECASE M MULTILINE Match Pattern S U UNICODE VERBOSE X compile
        NOFLAG PatternError error escape findall finditer fullmatch match search split sub subn""",
    "secrets": "token_bytes token_hex token_urlsafe",
    "shlex": "join quote split",
    "shutil": "get_terminal_size which",
    "statistics": """NormalDist StatisticsError correlation covariance fmean geometric_mean
        harmonic_mean linear_regression mean median median_high median_low mode multimode pstdev
        pvariance quantiles stdev variance""",
    "string": """Template ascii_letters ascii_lowercase ascii_uppercase capwords digits hexdigits
        printable punctuation whitespace""",
    "struct": "Struct calcsize error iter_unpack pack unpack unpack_from",
    "subprocess": "CalledProcessError CompletedProcess DEVNULL PIPE STDOUT TimeoutExpired",
    "sys": """base_prefix byteorder exit float_info getsizeof maxsize platform prefix
        executable setrecursionlimit stderr stdin stdout version version_info""",
    "sysconfig": "get_path get_paths get_platform get_python_version",
    "textwrap": "dedent fill indent shorten wrap",
    "time": """ctime gmtime localtime mktime monotonic perf_counter process_time sleep strftime
        strptime time time_ns""",
    "tomllib": "TOMLDecodeError load loads",
    "traceback": "format_exc print_exc",
    "types": "SimpleNamespace",
    "typing": """Any Callable ClassVar Dict Final Iterable Iterator List Literal Mapping NamedTuple
        NoReturn Optional Sequence Set TYPE_CHECKING Tuple TypedDict TypeVar Union cast""",
    "unicodedata": "category combining east_asian_width lookup name normalize",
    "urllib.error": "HTTPError URLError",
    "urllib.parse": """parse_qs parse_qsl quote quote_plus unquote unquote_plus urlencode urljoin
        urlparse urlsplit urlunparse""",
    "uuid": "NAMESPACE_DNS NAMESPACE_URL UUID uuid4 uuid5",
    "warnings": "filterwarnings simplefilter warn",
    "xml.dom.minidom": "parseString",
    "xml.etree.ElementTree": "Element ParseError SubElement fromstring tostring",
    "zlib": "compress crc32 decompress error",
    "zoneinfo": "ZoneInfo",
    "__future__": "annotations division print_function unicode_literals",
    # Third-party libraries.
    "json5": "dumps load loads",
    "packaging.requirements": "InvalidRequirement Requirement",
    "packaging.utils": "canonicalize_name",
    "packaging.specifiers": "SpecifierSet",
    "packaging.version": "InvalidVersion Version parse",
    "requests": "ConnectionError HTTPError RequestException Timeout",
    "tomli": "TOMLDecodeError load loads",
    "yaml": "YAMLError dump safe_dump safe_load safe_load_all",
    "numpy": """abs all allclose any append arange argmax argmin argsort around array array_equal
        asarray average bincount bool_ ceil clip column_stack concatenate corrcoef cos
        count_nonzero cov cumsum diag diff dot dtype e empty exp eye float32 float64 floor full
        histogram hstack inf int16 int32 int64 interp isclose isfinite isin isinf isnan linspace log
        log10 log2 max maximum mean median min minimum nan nanmax nanmean nanmedian nanmin nanstd
        nansum ndarray newaxis nonzero ones ones_like outer percentile pi polyfit polyval power prod
        quantile repeat reshape round searchsorted sign sin sort sqrt square squeeze stack std sum
        tanh tile transpose uint8 unique var vstack where zeros zeros_like""",
    "numpy.linalg": "det eig eigh inv lstsq matrix_rank norm pinv solve svd",
    "numpy.random": "RandomState choice default_rng normal permutation rand randint randn seed",
    "scipy.stats": """binomtest chi2_contingency entropy f_oneway fisher_exact friedmanchisquare
        kendalltau kruskal ks_2samp linregress mannwhitneyu norm pearsonr rankdata sem shapiro
        spearmanr t ttest_1samp ttest_ind ttest_rel wilcoxon zscore""",
    "pandas": """DataFrame NA NaT Series Timedelta Timestamp concat cut date_range isna isnull
        json_normalize merge notna qcut to_datetime to_numeric""",
    "PIL.Image": """BICUBIC BILINEAR LANCZOS NEAREST Resampling alpha_composite blend fromarray
        merge new""",
    "PIL.ImageChops": "difference",
    "PIL.ImageDraw": "Draw",
    "PIL.ImageStat": "Stat",
}

# A user-defined attribute could have the name of a library's method. That is ruled out only for
# these modules, whose objects have no capabilities beyond `RESERVED_ATTRIBUTES`.
SIMPLE_MODULES = frozenset(
    """__future__ abc argparse ast collections csv dataclasses datetime difflib functools glob
    hashlib io itertools json math operator os pathlib random re shutil statistics string
    subprocess sys textwrap time tomllib typing""".split()
)

ATTRIBUTES = frozenset(
    """
    capitalize casefold center count decode encode endswith expandtabs find fromhex hex index
    isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace
    istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix rfind
    rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title
    translate upper zfill

    add append appendleft clear difference difference_update discard elements extend fromkeys
    from_iterable get insert intersection isdisjoint issubset issuperset items keys most_common
    move_to_end pop popitem popleft remove reverse rotate setdefault sort subtract
    symmetric_difference total union update values _asdict _fields _replace

    bit_count bit_length denominator from_bytes imag is_integer limit_denominator numerator
    quantize real to_bytes

    buffer close closed encoding flush getvalue isatty name read readline readlines reconfigure
    seek tell truncate write writelines fieldnames line_num writeheader writerow writerows
    namelist infolist file_size

    end endpos expand findall finditer flags fullmatch group groupdict groups lastgroup lastindex
    match pattern pos search span start string sub subn

    astimezone combine date day days fromisoformat fromtimestamp hour isocalendar isoformat
    isoweekday microsecond minute month now second seconds strftime strptime time timestamp
    timetuple today total_seconds tzinfo utc utcfromtimestamp utcnow utcoffset weekday year

    annotation arg args asname attr bases body col_offset comparators ctx decorator_list defaults
    elt elts end_col_offset end_lineno finalbody func generators generic_visit handlers id iter
    keywords kwarg kwonlyargs left level lineno module names op operand ops orelse posonlyargs
    returns right slice target targets test type value vararg visit

    getAttribute getElementsByTagName toprettyxml toxml
    attrib findtext itertext tag tail text feed

    code colno doc errno filename msg offset reason returncode stderr stdout strerror output
    check_returncode communicate poll wait
    status status_code headers json content ok url raise_for_status getcode

    digest hexdigest find_longest_match get_matching_blocks get_opcodes quick_ratio ratio
    raw_decode safe_substitute substitute pack unpack unpack_from compare cache_info cache_clear
    fragment hostname netloc path port scheme geturl major minor micro release is_prerelease
    extras specifier
    st_ctime st_mode st_mtime st_size int version setter
    debug error exception info warning critical setLevel

    as_posix is_absolute is_relative_to parent parents parts relative_to stem suffix suffixes
    with_name with_stem with_suffix joinpath

    choice choices gauss integers normal permutation randint random randrange sample seed shuffle
    standard_normal uniform cdf inv_cdf interval pdf ppf sf correlation intercept pvalue rvalue
    slope statistic stdev

    T abs all any argmax argmin argsort astype clip cumsum dot dtype flatten item max mean min ndim
    nonzero prod ravel reshape round shape size squeeze std sum tobytes tolist transpose var
    at between columns contains corr describe diff drop_duplicates dropna dt dtypes duplicated
    empty fillna first groupby head iat idxmax idxmin iloc isin isna isnull iterrows itertuples
    last len loc map median melt merge nlargest notna notnull nsmallest nunique pct_change pivot
    quantile rank reindex reset_index rolling set_index shift sort_index sort_values stack str
    to_dict to_frame to_list to_numpy unique unstack value_counts where

    BICUBIC BILINEAR LANCZOS NEAREST alpha_composite convert crop ellipse getbands getbbox
    getchannel getcolors getdata getextrema getpixel height histogram line load mode n_frames paste
    point polygon putalpha putdata putpixel rectangle resize thumbnail width

    __name__ __qualname__ __doc__ __version__ __file__
    """.split()
)

# Names that stay outside the allowlist even if the program defines such an attribute.
RESERVED_ATTRIBUTES = frozenset(
    """
    absolute chmod copy_into cwd exists expanduser glob hardlink_to home is_dir is_file is_symlink
    iterdir lchmod link_to lstat mkdir move move_into open owner parser read_bytes read_text
    readlink resolve rglob rmdir samefile stat symlink_to touch unlink walk with_segments
    write_bytes write_text from_uri format format_map raw fileobj myfileobj fp file obj mro
    evaluate
    """.split()
)
RESERVED_PREFIXES = ("gi_", "cr_", "ag_", "tb_", "f_", "co_", "evaluate_")

# The names with double underscores that a program may define. Through others, such as `__eq__`,
# it could capture a value that may only be inspected.
DEFINABLE_DUNDERS = frozenset(
    f"__{name}__"
    for name in """
    all author bool call doc enter exit getitem init iter lazy_modules len next post_init repr
    setitem slots str version
    """.split()
)


def _list_exception_names() -> list[str]:
    classes = [item for item in vars(builtins).values() if isinstance(item, type)]
    return [cls.__name__ for cls in classes if issubclass(cls, BaseException)]


_FUNCTIONS = frozenset(
    [*_BUILTINS.split(), *_list_exception_names(), "IOError"]
    + [f"{module}.{name}" for module, names in _MEMBERS.items() for name in names.split()]
)

MODULES = frozenset(_MEMBERS)


def is_pure(name: str) -> bool:
    """Return whether the dotted `name` is an allowlisted function, class or constant."""
    return name in _FUNCTIONS
