from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("prolific", "0001_initial")]

    operations = [migrations.RenameModel(old_name="Item", new_name="OrderItem")]
