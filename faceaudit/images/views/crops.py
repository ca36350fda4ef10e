"""Pages for reviewing the crops that a model receives, and for overriding one."""

from functools import partial

import PIL.Image
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse

from faceaudit.exceptions import InputError
from faceaudit.images.forms import CropForm
from faceaudit.images.models import Image, ImageSet
from faceaudit.images.originals import read_original
from faceaudit.images.processing.cropping import FRAMINGS, SHARP_PADDING, Crop, extract_crop, get_default_padding
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.renditions import encode_jpeg
from faceaudit.images.selectors import CROP_FLAGS, get_cached_crops_dataframe
from faceaudit.images.services.crops import set_crop_override, validate_crop
from faceaudit.projects.shortcuts import handle_form_view, render_page

CROPS_PER_PAGE = 48
PREVIEW_RESOLUTION = 256


def crop_list(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    """Show the set's crops under `?framing=`. `?only=` filters them by a key of `CROP_FLAGS`."""
    framing = _get_framing(request, image_set)
    crops = get_cached_crops_dataframe(image_set, framing)
    flag_masks = {key: flag.compute_mask(crops) for key, flag in CROP_FLAGS.items()}
    selected_flag = request.GET.get("only", "")
    paths = crops.index[flag_masks[selected_flag]] if selected_flag in flag_masks else crops.index
    page = Paginator(paths, CROPS_PER_PAGE).get_page(request.GET.get("page"))
    cards = [
        (row, [CROP_FLAGS[key].label for key, mask in flag_masks.items() if mask[row.Index]])
        for row in crops.loc[list(page)].itertuples(name="Row")
    ]
    return render_page(
        request,
        "faceaudit/crops.html",
        image_set.project,
        f"Crops of {image_set}",
        framing=framing,
        framing_description=FRAMINGS[framing],
        padding=_get_padding(request, framing),
        page_obj=page,
        cards=cards,
        flag_counts=[(key, CROP_FLAGS[key].label, int(mask.sum())) for key, mask in flag_masks.items() if mask.any()],
    )


def crop_edit(request: HttpRequest, image: Image) -> HttpResponse:
    image_set = image.image_set
    framing = _get_framing(request, image_set)
    crop_row = get_cached_crops_dataframe(image_set, framing).loc[image.path]
    stored_crop = Crop.parse(crop_row["crop"])

    def save_override(form: CropForm) -> str:
        crop = None if "reset" in request.POST else Crop(**form.cleaned_data)
        set_crop_override(image, framing, crop)
        return f"{reverse('crops', args=[image_set.pk])}?{request.GET.urlencode()}"

    return handle_form_view(
        request,
        image_set.project,
        partial(CropForm, initial=stored_crop._asdict()),
        save_override,
        title=f"Crop of {image}",
        intro="",
        button="Save and score again",
        template="faceaudit/crop.html",
        stored_values={"Crop": ", ".join(f"{name} {value:g}" for name, value in stored_crop._asdict().items())},
        image=image,
        framing=framing,
        padding=_get_padding(request, framing),
        has_override=crop_row["by_hand"],
    )


def crop_preview(request: HttpRequest, image: Image) -> HttpResponse:
    """Return a JPEG of `?crop=` with `?padding=`, or 404 if the crop is invalid or the original is unavailable."""
    try:
        crop = Crop.parse(request.GET.get("crop", f"0,0,{image.width}"))
        validate_crop(image, crop)
        decoded_image = decode_image(read_original(image.image_set.project_id, image.sha256))
    except InputError, ValueError:
        raise Http404 from None
    pixels = extract_crop(decoded_image, crop, PREVIEW_RESOLUTION, request.GET.get("padding", SHARP_PADDING))
    return HttpResponse(encode_jpeg(PIL.Image.fromarray(pixels)), "image/jpeg")


def _get_framing(request: HttpRequest, image_set: ImageSet) -> str:
    framing = request.GET.get("framing", "centre")
    if framing not in FRAMINGS or not image_set.has_files:
        raise Http404
    return framing


def _get_padding(request: HttpRequest, framing: str) -> str:
    return request.GET.get("padding") or get_default_padding(framing)
