"""The page on which a user creates or revokes their API token."""

from django.http import HttpRequest, HttpResponse
from rest_framework.authtoken.models import Token

from faceaudit.projects.shortcuts import render_page
from workflow.services.api_tokens import create_api_token, revoke_api_token


def api_token_detail(request: HttpRequest) -> HttpResponse:
    """The token's key is rendered only in the response to the request that creates it."""
    action = request.POST.get("action")
    new_key = ""
    if action == "create":
        new_key = create_api_token(request.user)
    elif action == "revoke":
        revoke_api_token(request.user)
    token = Token.objects.filter(user=request.user).first()
    return render_page(request, "workflow/api_token.html", None, "REST API", new_key=new_key, token=token)
