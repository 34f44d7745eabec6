;;; kit.el --- kit in agent-shell  -*- lexical-binding: t; -*-

;; Load this file, run M-x agent-shell, and choose kit.

(require 'agent-shell)

(add-to-list 'agent-shell-agent-configs
             (agent-shell-make-agent-config
              :identifier 'kit
              :mode-line-name "kit"
              :buffer-name "kit"
              :shell-prompt "kit> "
              :shell-prompt-regexp "kit> "
              :client-maker (lambda (buffer)
                              (acp-make-client :command "kit"
                                               :command-params '("acp")
                                               :context-buffer buffer))))

(provide 'kit)
;;; kit.el ends here
