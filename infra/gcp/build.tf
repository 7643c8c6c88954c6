resource "google_storage_bucket" "code" {
  name                        = "${local.name}-${substr(sha256("${var.stack.project}/${var.stack.region}"), 0, 16)}"
  location                    = var.stack.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true
  depends_on                  = [google_project_service.needed]
}

resource "google_storage_bucket_object" "zip" {
  bucket = google_storage_bucket.code.name
  # Only a new name makes the functions build again.
  name   = "${var.stack.zipHash}.zip"
  source = "${path.module}/../keyferry.zip"
}

resource "google_artifact_registry_repository" "images" {
  repository_id = local.name
  location      = var.stack.region
  format        = "DOCKER"
  depends_on    = [google_project_service.needed]
}

resource "google_artifact_registry_repository_iam_member" "builder" {
  repository = google_artifact_registry_repository.images.name
  location   = var.stack.region
  role       = "roles/artifactregistry.writer"
  member     = google_service_account.helper["make"].member
}

resource "google_project_iam_member" "builder_logs" {
  project = var.stack.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.helper["make"].member
}

# The platform copies the zip into a bucket of its own, which it makes with the first function.
resource "google_project_iam_member" "builder_sources" {
  project = var.stack.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.helper["make"].member
  condition {
    title      = "Function sources"
    expression = join(" || ", [for prefix in ["gcf-v2-", "run-sources-"] : "resource.name.startsWith(\"projects/_/buckets/${prefix}\")"])
  }
}
