terraform {
  required_version = ">= 1.8"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = "4.74.0" }
  }
}

# The serverless plugin has checked these, and filled in the defaults.
variable "stack" {
  type = object({
    stage            = string
    subscription     = string
    region           = string
    alarmTarget      = string
    nodeVersion      = string
    nodeOptions      = string
    concurrency      = number
    memory           = number
    logRetentionDays = number
    announcements    = optional(string, "off")
    cluster          = optional(string)
    kubeconfigSecret = optional(string)
    oidcIssuer       = optional(string)
    identity         = optional(string)
    extraIdentities  = optional(list(string), [])
    subnet           = optional(string)
  })
}

provider "azurerm" {
  subscription_id = var.stack.subscription
  # The storage account has no keys.
  storage_use_azuread = true
  features {
    storage {
      data_plane_available = false
    }
    # Application Insights adds a rule and an action group of its own.
    resource_group {
      prevent_deletion_if_contains_resources = false
    }
  }
}

locals {
  name   = "keyferry-${var.stack.stage}"
  is_aks = var.stack.cluster != null
  # For the names that are global.
  unique = sha256("${var.stack.subscription}/${var.stack.stage}")
}

resource "azurerm_resource_group" "keyferry" {
  name     = local.name
  location = var.stack.region
}

output "stack" {
  description = "What this was deployed with, so that remove needs no parameter again"
  value       = var.stack
}

output "app" {
  description = "Where the zip goes"
  value       = { resourceGroup = azurerm_resource_group.keyferry.name, name = azurerm_function_app_flex_consumption.keyferry.name }
}

output "values" {
  description = "The chart's values"
  value = {
    cloud = "azure"
    function = merge({
      url      = "https://${azurerm_function_app_flex_consumption.keyferry.default_hostname}"
      subjects = [for name in [local.function.principal_id] : { kind = "User", name = name } if local.is_aks]
      }, {
      for key in ["announceUrl"] : key => "https://${azurerm_function_app_flex_consumption.keyferry.default_hostname}/announce" if var.stack.announcements == "on"
    })
    azure = {
      for key, value in {
        clientId   = azurerm_user_assigned_identity.forwarder.client_id
        tenantId   = azurerm_user_assigned_identity.forwarder.tenant_id
        functionId = "${azurerm_function_app_flex_consumption.keyferry.id}/functions/events"
      } : key => var.stack.oidcIssuer == null ? "" : value
    }
  }
}
