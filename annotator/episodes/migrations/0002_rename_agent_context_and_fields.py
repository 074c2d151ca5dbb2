from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("episodes", "0001_initial")]
    operations = [
        migrations.RenameField("episode", "opening", "first_message_preview"),
        migrations.RenameField("import", "held_until", "lease_expires_at"),
        # On SQLite, Django would copy the whole transcripts table to rename its foreign key.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Briefing", "AgentContext"),
                migrations.RenameField("transcript", "briefing", "agent_context"),
            ],
            database_operations=[
                migrations.RunSQL(
                    "ALTER TABLE episodes_briefing RENAME TO episodes_agentcontext",
                    "ALTER TABLE episodes_agentcontext RENAME TO episodes_briefing",
                ),
                migrations.RunSQL(
                    "ALTER TABLE episodes_transcript RENAME COLUMN briefing_id TO agent_context_id",
                    "ALTER TABLE episodes_transcript RENAME COLUMN agent_context_id TO briefing_id",
                ),
            ],
        ),
    ]
