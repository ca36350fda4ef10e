"""API views for user accounts."""

from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from rest_framework import mixins, permissions, serializers
from rest_framework.request import Request

from faceaudit.projects.permissions import has_recruitment_access
from faceaudit.projects.services import save_account
from workflow.api.viewsets import StrictViewSet


class UserSerializer(serializers.ModelSerializer):
    password = serializers.CharField(write_only=True, validators=[validate_password])
    prolific = serializers.BooleanField(required=False, help_text="May use the installation's Prolific account.")

    class Meta:
        model = User
        fields = ["id", "username", "password", "email", "is_active", "is_superuser", "prolific"]
        extra_kwargs = {"is_active": {"default": True}}

    def create(self, validated_data: dict[str, Any]) -> User:
        return self.update(User(), validated_data)

    def update(self, user: User, validated_data: dict[str, Any]) -> User:
        recruitment_access = validated_data.pop("prolific", None)
        if "password" in validated_data:
            user.set_password(validated_data.pop("password"))
        for name, value in validated_data.items():
            setattr(user, name, value)
        save_account(user, self.context["request"].user, recruitment_access=recruitment_access)
        return user

    def to_representation(self, user: User) -> dict[str, Any]:
        return super().to_representation(user) | {"prolific": has_recruitment_access(user)}


class IsSuperuser(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_superuser


class UserViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, StrictViewSet):
    """User accounts. Only a superuser may read or change them."""

    queryset = User.objects.order_by("pk")
    serializer_class = UserSerializer
    permission_classes = [IsSuperuser]
