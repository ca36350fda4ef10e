"""A client for the REST API."""

from rest_framework.test import APIClient

from workflow.services.api_tokens import create_api_token


def create_api_client(user):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Token {create_api_token(user)}")
    return client
