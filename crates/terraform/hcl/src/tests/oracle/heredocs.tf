locals {
  plain                 = <<EOT
  a \n "b" $${c} %%{d}
EOT
  empty                 = <<EOT
EOT
  indented_marker       = <<EOT
  a
  EOT is not the end
    EOT
  short_blank_line      = <<-EOT
    a
  
      b

        
    EOT
  directive_lines       = <<-EOT
    %{if true}
      a
    %{endif}
    EOT
  stripped_directives   = <<-EOT
    first
    %{for x in [1, 2]~}
      item ${x}
    %{endfor~}
    last
    EOT
  stripped_before       = <<-EOT
    first
    %{~if true}
    second
    %{~endif}
    EOT
  strip_takes_one_line  = <<EOT
a

${~1~}

  b
EOT
  value_at_margin       = <<-EOT
    a
${1}
    EOT
  inserted_text_stays   = <<-EOT
    ${"a\n  b"}
      c
    EOT
  tabs_count_as_one     = <<-EOT
		a
   b
  EOT
  lone_value            = <<-EOT
${1~}
EOT
  signs                 = <<-EOT
    $
    %
    $ a
    100%
  $
    EOT
  sign_before_marker    = <<EOT
a$
EOT
  nested                = <<-OUTER
    a ${<<-INNER
      b
      INNER
}
    OUTER
  escapes_in_quotes     = "\n\r\t\"\\\u00e9\U0001F600"
  decomposed_is_composed = "e\u0301${"e"}${"\u0301"}"
}
