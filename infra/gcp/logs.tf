locals {
  own_logs = "resource.type=\"cloud_run_revision\" AND resource.labels.service_name=(${join(" OR ", [for key in keys(local.functions) : "\"${local.name}-${key}\""])})"
}

# Retention belongs to a bucket, so the entries go to one of their own in place of _Default.
resource "google_logging_project_bucket_config" "logs" {
  project        = var.stack.project
  location       = "global"
  bucket_id      = local.name
  retention_days = var.stack.logRetentionDays
  # A deleted bucket blocks its name for a week, and with it the next deploy.
  deletion_policy = "ABANDON"
  depends_on      = [google_project_service.needed]
}

resource "google_logging_project_sink" "logs" {
  name        = local.name
  destination = "logging.googleapis.com/${google_logging_project_bucket_config.logs.id}"
  filter      = local.own_logs
}

resource "google_logging_project_exclusion" "logs" {
  name       = local.name
  filter     = local.own_logs
  depends_on = [google_logging_project_sink.logs]
}
