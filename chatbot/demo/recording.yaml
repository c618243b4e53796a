# What the person says, and what the model replies, in order. The replies were written for the demo.
lines:
  - how does our auth middleware handle expired tokens today?
  - The app should refresh an expired token instead of logging people out. Can we tell it which case it is?
  - approve
  - /execute-phase
  - approve

replies:
  # The design partner
  - calls:
      - read_file: {path: shop/middleware.py}
      - read_file: {path: shop/tokens.py}
  - text: >-
      It treats them like forged ones. `verify` raises the same `InvalidToken` for a bad signature
      (`shop/tokens.py:21-22`) and for a passed expiry (`shop/tokens.py:23-24`), and the middleware turns both into
      `401 invalid_token` (`shop/middleware.py:14-15`). So a client cannot tell "sign in again" from "refresh".
  - text: Yes, with a separate error code. The signature is checked first, so a forged token learns nothing from it.
    calls:
      - propose_phase:
          spec:
            goal: Answer an expired token with token_expired. Clients can then refresh instead of signing people out.
            scope: {out: The refresh endpoint itself.}
            decisions: ["ExpiredToken extends InvalidToken — other callers keep working"]
            steps:
              - id: expiry
                action: Raise and report a separate error for expiry
                modify: ["shop/tokens.py: raise ExpiredToken", "shop/middleware.py: answer token_expired"]
            done:
              - An expired token gets 401 token_expired
              - A forged token gets invalid_token, even if it is also expired
  # The planner
  - calls:
      - submit_plan:
          summary: Give expiry its own exception, a subclass of InvalidToken, and catch it first in the middleware.
          steps:
            - Add ExpiredToken, and raise it once the signature has been checked.
            - Answer it with 401 token_expired.
            - Test an expired token, and one that is both forged and expired.
          files:
            - {path: shop/tokens.py, why: the new exception}
            - {path: shop/middleware.py, why: the new answer}
            - {path: tests/test_middleware.py, why: two new tests}
  # The coder
  - calls:
      - edit_file:
          path: shop/tokens.py
          old: "def issue("
          new: "class ExpiredToken(InvalidToken):\n    pass\n\n\ndef issue("
      - edit_file:
          path: shop/tokens.py
          old: "time.time():\n        raise InvalidToken"
          new: "time.time():\n        raise ExpiredToken"
      - edit_file:
          path: shop/middleware.py
          old: "    except tokens.InvalidToken:"
          new: |2-
                except tokens.ExpiredToken:
                    return 401, {"error": "token_expired"}
                except tokens.InvalidToken:
      - edit_file:
          path: tests/test_middleware.py
          old: "    def test_a_forged_token_is_refused(self):"
          new: |2-
                def test_an_expired_token_is_named_as_such(self):
                    self.assertEqual(request(tokens.issue("u1", 1)), (401, {"error": "token_expired"}))

                def test_a_forged_token_is_never_called_expired(self):
                    self.assertEqual(request("u1.1.forged"), (401, {"error": "invalid_token"}))

                def test_a_forged_token_is_refused(self):
  - text: Expired tokens now get token_expired, and two tests cover it.
  # The reviewer
  - calls:
      - submit_review:
          findings:
            - {criterion: 1, verdict: met, evidence: "shop/middleware.py catches ExpiredToken first, and a test shows it."}
            - {criterion: 2, verdict: met, evidence: "shop/tokens.py checks the signature first, and a test shows it."}
