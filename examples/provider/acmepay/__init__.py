"""AcmePay, an imaginary provider. Its whole API, in JSON with a bearer key:

POST /payments/ID/refunds   Makes a refund. Its Idempotency-Key is kept for 48 hours.
GET  /payments/ID           The payment with all of its refunds.
GET  /merchant              Whose key this is.

Amounts are ISO 4217 minor units. After a 400, 404 or 422 with an error body, nothing was made.
A webhook names the payment that changed, and is signed with HMAC-SHA256 in Acme-Signature.
"""
