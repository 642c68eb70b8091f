terraform {
  encryption {
    key_provider "pbkdf2" "team" {
      passphrase = "a passphrase that is long enough"
      iterations = 200000
    }
    method "aes_gcm" "team" { keys = key_provider.pbkdf2.team }
    state { method = method.aes_gcm.team }
  }
}

resource "terraform_data" "saved" {
  input = 1.5
  provisioner "local-exec" { command = "sleep 25" }
}

resource "terraform_data" "unsaved" {
  input = terraform_data.saved.output
}

resource "terraform_data" "killed" {
  input = terraform_data.unsaved.output
  provisioner "local-exec" { command = "touch reached; sleep 60" }
}
