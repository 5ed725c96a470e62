"""A folder of images as feature vectors, by a pretrained model from the Hugging Face hub."""

import os
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from ray_imitation.errors import InputError
from ray_imitation.metrics.messages import natural_order
from ray_imitation.metrics.reading import listed
from ray_imitation.tabular.features import MAX_NUMBERS
from ray_imitation.terminal import Display

BATCH_SIZE = 16
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_SUFFIXES = "jpg jpeg jpe jfif png gif bmp tif tiff webp avif ppm pgm pbm pnm"
_UNREADABLE_SUFFIXES = "heic heif jxl jp2 svg eps psd tga ico exr dcm dng cr2 cr3 nef arw raf orf"
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}

Encoder = Callable[[list[Image.Image]], np.ndarray]


def embed_folder(folder: Path, model: str, display: Display) -> dict[str, np.ndarray]:
    """The arrays of a features file. Every image is checked before the model is loaded."""
    paths = find_images(folder, display)
    names = [path.relative_to(folder) for path in paths]
    arrays = {"names": np.array([name.as_posix() for name in names]), "model": np.array(model)}
    if labels := folder_labels(names, display):
        arrays["labels"] = np.array(labels[0]) if len(labels) == 1 else np.array(labels).T
    else:
        display.say("The images have no labels, so only the discrimination game can be played.")
    display.show(f"Loading {model}")
    encode, size, width = load_model(model)
    if len(paths) * width > MAX_NUMBERS:
        raise InputError(f"{folder}: the limit with this model is {MAX_NUMBERS // width:,} images.")
    features = np.empty((len(paths), width), np.float32)
    for start in range(0, len(paths), BATCH_SIZE):
        display.show(f"Embedded {start:,} of {len(paths):,} images", start / len(paths))
        # The whole image is resized. The models' usual crop would cut off objects near an edge.
        batch = [read_image(path).resize(size) for path in paths[start : start + BATCH_SIZE]]
        features[start : start + BATCH_SIZE] = encode(batch)
    return arrays | {"features": features}


def find_images(folder: Path, display: Display) -> list[Path]:
    files, images, others = _visible_files(folder), [], []
    for done, path in enumerate(files):
        display.show(f"Checked {done:,} of {len(files):,} files", done / len(files))
        suffix = path.suffix.lower().removeprefix(".")
        if suffix in _UNREADABLE_SUFFIXES.split():
            raise InputError(f"{path}: this format cannot be read. Convert it to PNG or JPEG.")
        try:
            read_image(path)
            images.append(path)
        except InputError:
            if suffix in _SUFFIXES.split():
                raise
            others.append(path.relative_to(folder))
    if others:
        display.warn(f"Left out {len(others):,} file(s) not read as images: {listed(others, 5)}.")
    if len(images) < 2:
        raise InputError(f"{folder}: found {len(images)} image(s), and a game needs at least two.")
    return images


def _visible_files(folder: Path, parents: tuple[Path, ...] = ()) -> list[Path]:
    if folder.resolve() in parents:
        raise InputError(f"{folder}: this link leads to a folder that contains it. Remove it.")
    files = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        if not path.name.startswith("."):
            files += _visible_files(path, (*parents, folder.resolve())) if path.is_dir() else [path]
    return files


def folder_labels(names: list[Path], display: Display) -> list[tuple[str, ...]]:
    """One attribute for each level of subfolders whose names describe the images."""
    shallow, deep = (pick(names, key=lambda name: len(name.parts)) for pick in (min, max))
    if len(shallow.parts) != len(deep.parts):
        cause = f"'{shallow}' lies in fewer subfolders than '{deep}', so it lacks a label."
        raise InputError(f"{cause} Put every image at the same depth.")
    labels = []
    for level in zip(*(name.parent.parts for name in names), strict=True):
        values = sorted(set(level), key=natural_order)
        if len(values) == 1 or set(map(str.lower, values)) <= _SPLITS:
            display.say(f"Not used as labels: {listed(values)}.")
        else:
            labels.append(tuple(unicodedata.normalize("NFC", label) for label in level))
            display.say(f"Attribute {len(labels)} has {len(values):,} labels: {listed(values, 5)}.")
    return labels


def read_image(path: Path) -> Image.Image:
    """Upright, in 8-bit RGB, and on grey, against which both black and white shapes show."""
    try:
        # Given a path, Pillow maps a TIFF file into memory and then garbles a rotated one.
        with path.open("rb") as stream, Image.open(stream, formats=_FORMATS) as file:
            # A camera's MPO file is a JPEG followed by previews.
            if getattr(file, "is_animated", False) and file.format != "MPO":
                raise ValueError("it has several frames; save each as a file of its own")
            image = ImageOps.exif_transpose(file)
        if image.mode == "F" or image.mode.startswith("I"):
            image = _eight_bits(image)
        if image.has_transparency_data:
            grey = Image.new("RGBA", image.size, "grey")
            image = Image.alpha_composite(grey, image.convert("RGBA"))
        return image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise many kinds
        cause = "damaged, or an unknown format" if type(error) is UnidentifiedImageError else error
        raise InputError(f"{path}: cannot be read as an image: {cause}.") from None


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit image white."""
    values, white = np.asarray(image), 1 if image.mode == "F" else 65_535
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= white or 0 < high < white / 256:
        raise ValueError(f"its values run from {low} to {high}; scale them to 8 bits")
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))


def load_model(name: str) -> tuple[Encoder, tuple[int, int], int]:
    """The model as a function, the size of the images that it takes, and its number of features."""
    # Read as the libraries are imported. Without them, they report usage, ask a server to convert
    # weights, and may fetch compiled code.
    os.environ.update(
        HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1", USE_HUB_KERNELS="0"
    )
    from huggingface_hub import snapshot_download
    from transformers import AutoImageProcessor, AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        if not Path(name).is_dir():  # without a network, transformers would retry for minutes
            snapshot_download(name, allow_patterns="config.json")
        # Pillow's backend gives the same numbers whether or not torchvision is installed.
        processor = AutoImageProcessor.from_pretrained(name, backend="pil", trust_remote_code=False)
        model, loaded = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:
        raise InputError(
            f"cannot load the model '{name}'. Give the name of an image model on the Hugging Face "
            "hub, which needs a network on first use, or a folder that holds such a model.\n"
            "The cause: " + str(error).strip().partition("\n")[0]
        ) from None
    # These are trained on their class token, and most come without weights for the pooling layer.
    class_token = model.config.model_type in ("vit", "deit")
    if missing := [key for key in loaded["missing_keys"] if not (class_token and "pooler" in key)]:
        raise InputError(f"the model '{name}' lacks the weights {listed(sorted(missing), 3)}.")
    model.to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.inference_mode()
    def encode(images: list[Image.Image]) -> np.ndarray:
        inputs = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
        image_model = getattr(model, "get_image_features", model)  # CLIP also has a text model
        output = image_model(**inputs.to(model.device))
        vectors = output.last_hidden_state[:, 0] if class_token else output.get("pooler_output")
        if vectors is None:
            raise InputError(f"the model '{name}' does not give one vector for a whole image.")
        return vectors.flatten(1).cpu().numpy()

    height, width = processor(Image.new("RGB", (224, 224)))["pixel_values"][0].shape[-2:]
    return encode, (width, height), encode([Image.new("RGB", (width, height))]).shape[1]
