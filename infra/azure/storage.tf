resource "azurerm_storage_account" "keyferry" {
  name                            = "keyferry${substr(local.unique, 0, 16)}"
  resource_group_name             = azurerm_resource_group.keyferry.name
  location                        = var.stack.region
  account_tier                    = "Standard"
  account_replication_type        = "LRS"
  shared_access_key_enabled       = false
  allow_nested_items_to_be_public = false
}

resource "azurerm_storage_container" "code" {
  name               = "code"
  storage_account_id = azurerm_storage_account.keyferry.id
}

# The trigger in functions/azure/handler.ts names the first, and moves its dead letters to the second.
resource "azurerm_storage_queue" "queue" {
  for_each           = toset(["keyferry-work", "keyferry-work-poison"])
  name               = each.key
  storage_account_id = azurerm_storage_account.keyferry.id
}
