"""The zip of a model that the page handed out, when it comes back as an upload."""

import shutil
import zipfile
import zlib
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from vitdemo.data.archive import is_system_file
from vitdemo.errors import InputError
from vitdemo.models.catalog import CATALOG, MOVED
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import CONFIG, WEIGHTS, Checkpoint
from vitdemo.models.options import SIZES

MAX_BYTES = {".json": 20_000_000, ".safetensors": 2_000_000_000}  # of the files with each suffix


def unpacked_model(archive: Path, scratch: Path, *, any_base: bool) -> Path:
    """The model's folder. Without `any_base`, it may build only on a model of the catalog."""
    folder = scratch / sha256(bytes(archive)).hexdigest()[:16] / archive.name
    if not folder.is_dir():
        with TemporaryDirectory(dir=scratch) as draft:
            _unpack(archive, whole := Path(draft, archive.name))
            folder.parent.mkdir(exist_ok=True)
            if not folder.is_dir():  # another thread may have been quicker
                whole.rename(folder)
    _check(folder, any_base=any_base)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = _members(archive, zipped)
            folder.mkdir()
            for name, member in members.items():
                with zipped.open(member) as source, (folder / name).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    # zipfile raises RuntimeError for a password, and for a compression that it lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive.name} is damaged, or has a password.") from error


def _members(archive: Path, zipped: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The model's files by name. They may lie in a folder, as after unzipping and zipping again."""
    paths = {PureWindowsPath(member.filename): member for member in zipped.infolist()}
    visible = [path for path in paths if not any(map(is_system_file, path.parts))]
    homes = [path.parent for path in visible if path.name == CONFIG]
    if not homes:
        raise InputError(
            f"{archive.name} holds no model. If it holds images, put it under “Your images”."
        )
    if len(homes) > 1:
        raise InputError(f"{archive.name} holds {len(homes)} models. Zip one alone.")
    members: dict[str, zipfile.ZipInfo] = {}
    for suffix, limit in MAX_BYTES.items():
        own = [path for path in visible if path.parent == homes[0] and path.suffix == suffix]
        if sum(paths[path].file_size for path in own) > limit:
            raise InputError(f"{archive.name} unpacks to over {limit // 10**6:,} MB of {suffix}.")
        members |= {path.name: paths[path] for path in own}
    return members


def _check(folder: Path, *, any_base: bool) -> None:
    try:
        is_ours = checkpoint.kind_of(folder) == "classifier" and (folder / WEIGHTS).is_file()
    except (ValueError, TypeError, AttributeError, RecursionError):  # it is no JSON object
        is_ours = False
    if not is_ours:
        raise InputError(
            f"{folder.name} is not a classifier that vitdemo trained. Upload its file of weights."
        )
    config = checkpoint.read_config(folder, Checkpoint)
    if config.base and not any_base and config.base not in (*CATALOG, *MOVED.values()):
        raise InputError(f"{folder.name} builds on a model that this server does not offer.")
    is_too_large = max(config.preprocess.size) > SIZES[-1]
    if vit := config.vit:  # building it would take memory that the weights never fill
        tokens = (vit.size // vit.patch) ** 2 if vit.positions else 0
        weights = vit.width * (vit.depth * vit.width * vit.mlp_ratio + vit.patch**2 + tokens)
        is_too_large |= weights > (folder / WEIGHTS).stat().st_size
    if is_too_large:
        raise InputError(f"{folder.name} is damaged: its {CONFIG} does not fit its weights.")
