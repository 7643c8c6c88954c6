resource "azurerm_user_assigned_identity" "function" {
  count               = var.stack.identity == null ? 1 : 0
  name                = local.name
  resource_group_name = azurerm_resource_group.keyferry.name
  location            = var.stack.region
}

data "azurerm_user_assigned_identity" "function" {
  count               = var.stack.identity == null ? 0 : 1
  name                = split("/", var.stack.identity)[8]
  resource_group_name = split("/", var.stack.identity)[4]
  lifecycle {
    precondition {
      condition     = split("/", var.stack.identity)[2] == var.stack.subscription
      error_message = "identity must be in the subscription that keyferry is deployed to."
    }
  }
}

locals {
  function = one([
    for identity in concat(azurerm_user_assigned_identity.function, data.azurerm_user_assigned_identity.function) :
    { id = identity.id, client_id = identity.client_id, principal_id = identity.principal_id }
  ])

  function_roles = {
    # The Functions host keeps its code, keys and locks in blobs, and its triggers make their own poison queue.
    blobs  = { scope = azurerm_storage_account.keyferry.id, role = "Storage Blob Data Owner" }
    queues = { scope = azurerm_storage_account.keyferry.id, role = "Storage Queue Data Contributor" }
    cluster = (
      local.is_aks
      ? { scope = var.stack.cluster, role = "Azure Kubernetes Service Cluster User Role" }
      : { scope = var.stack.kubeconfigSecret, role = "Key Vault Secrets User" }
    )
  }
}

resource "azurerm_role_assignment" "function" {
  for_each             = local.function_roles
  scope                = each.value.scope
  role_definition_name = each.value.role
  principal_id         = local.function.principal_id
  principal_type       = "ServicePrincipal"
}

resource "azurerm_user_assigned_identity" "forwarder" {
  name                = "${local.name}-forwarder"
  resource_group_name = azurerm_resource_group.keyferry.name
  location            = var.stack.region
}

resource "azurerm_federated_identity_credential" "forwarder" {
  count                     = var.stack.oidcIssuer == null ? 0 : 1
  name                      = "forwarder"
  user_assigned_identity_id = azurerm_user_assigned_identity.forwarder.id
  issuer                    = var.stack.oidcIssuer
  subject                   = "system:serviceaccount:keyferry-system:keyferry-forwarder"
  audience                  = ["api://AzureADTokenExchange"]
}

# Every built-in role with this action could also read the master key, or change the code.
resource "azurerm_role_definition" "function_key" {
  name  = "Read a function key (${local.name} ${substr(local.unique, 0, 6)})"
  scope = azurerm_resource_group.keyferry.id
  permissions {
    actions = ["Microsoft.Web/sites/functions/listkeys/action"]
  }
}

resource "azurerm_role_assignment" "forwarder" {
  scope              = azurerm_function_app_flex_consumption.keyferry.id
  role_definition_id = azurerm_role_definition.function_key.role_definition_resource_id
  principal_id       = azurerm_user_assigned_identity.forwarder.principal_id
  principal_type     = "ServicePrincipal"
}
