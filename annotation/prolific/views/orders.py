"""An order's page: its confirmation, and then its outcome."""

from django.http import HttpRequest, HttpResponse

from annotation.models import Study
from annotation.prolific.forms import OrderActionForm
from annotation.prolific.models import Order, OrderItem
from annotation.prolific.services.orders import confirm_order, fetch_paid_bonuses, settle_bonus
from annotation.prolific.views.studies import parse_id_parameter, render_input_errors
from faceaudit.exceptions import InputError
from faceaudit.projects.shortcuts import handle_form_view


@render_input_errors
def order_detail(request: HttpRequest, study: Study) -> HttpResponse:
    order = study.orders.filter(pk=parse_id_parameter(request)).first()
    if order is None:
        raise InputError("This study has no such order.")

    def submit_form(form: OrderActionForm) -> str:
        action = form.cleaned_data["action"]
        if action == "confirm":
            confirm_order(order, request.user)
        else:
            settle_bonus(order, paid=action == "paid", user=request.user)
        return order.get_absolute_url()

    items = list(order.items.select_related("submission").order_by("pk"))
    item_states = {item.state for item in items}
    paid_bonuses_by_item = {
        item_id: ", ".join(study.recruitment.format_amount(cents) for cents in amounts) or "none"
        for item_id, amounts in fetch_paid_bonuses(order).items()
    }
    return handle_form_view(
        request,
        study.image_set.project,
        OrderActionForm,
        submit_form,
        title=f"{order.get_kind_display()}: {study}",
        intro="",
        button=order.get_kind_display(),
        template="prolific/order.html",
        study=study,
        order=order,
        items=[(item, paid_bonuses_by_item.get(item.pk)) for item in items],
        has_messages=order.kind in (Order.Kind.RETURN, Order.Kind.REJECT),
        has_unknown_outcome=OrderItem.State.UNKNOWN in item_states,
        is_in_progress=order.state == Order.State.RUNNING or OrderItem.State.SENT in item_states,
    )
