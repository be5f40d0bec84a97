"""PayPal's words in each language. To add a language, add a table to LANGUAGES."""

# The English word, and what a download may have in its place. All of these languages put the day
# first and use a decimal comma.
LANGUAGES: dict[str, dict[str, tuple[str, ...]]] = {
    "German": {
        "Date": ("Datum",),
        "Time": ("Uhrzeit",),
        "TimeZone": ("Zeitzone",),
        "Type": ("Typ",),
        "Description": ("Beschreibung",),
        "Currency": ("Währung",),
        "Gross": ("Brutto",),
        "Fee": ("Gebühr", "Entgelt"),
        "Net": ("Netto",),
        "Transaction ID": ("Transaktionscode",),
        "Reference Txn ID": ("Zugehöriger Transaktionscode",),
        "Invoice Number": ("Rechnungsnummer",),
        "Custom Number": ("Zollnummer",),
        "Transaction Event Code": ("Transaktionsereigniscode",),
        "Payment Refund": ("Rückzahlung",),
        "Completed": ("Abgeschlossen",),
        "Pending": ("Ausstehend",),
    },
    "French": {
        "Time": ("Heure",),
        "TimeZone": ("Fuseau horaire",),
        "Status": ("État",),
        "Currency": ("Devise",),
        "Gross": ("Avant commission", "Brut"),
        "Fee": ("Commission", "Frais"),
        "Transaction ID": ("Numéro de transaction",),
        "Reference Txn ID": ("Numéro de la transaction de référence",),
        "Invoice Number": ("Numéro de facture", "Identifiant de facture"),
        "Custom Number": ("Numéro de client",),
        "Transaction Event Code": ("Code de transaction",),
        "Payment Refund": ("Remboursement de paiement",),
        "Completed": ("Terminé",),
    },
    "Spanish": {
        "Date": ("Fecha",),
        "Time": ("Hora",),
        "TimeZone": ("Zona horaria",),
        "Type": ("Tipo",),
        "Description": ("Descripción",),
        "Status": ("Estado",),
        "Currency": ("Divisa",),
        "Gross": ("Bruto",),
        "Fee": ("Tarifa", "Comisión"),
        "Net": ("Neto",),
        "Transaction ID": ("Id. de transacción",),
        "Reference Txn ID": ("Id. de referencia de trans.", "Id. de referencia de la transacción"),
        "Invoice Number": ("Número de factura", "Id. de factura"),
        "Custom Number": ("Número personalizado",),
        "Payment Refund": ("Reembolso de pago", "Reembolso"),
        "Completed": ("Completado",),
        "Pending": ("Pendiente",),
    },
    "Dutch": {
        "Date": ("Datum",),
        "Time": ("Tijd",),
        "TimeZone": ("Tijdzone",),
        "Description": ("Omschrijving",),
        "Currency": ("Valuta",),
        "Gross": ("Bruto",),
        "Fee": ("Kosten",),
        "Net": ("Netto",),
        "Transaction ID": ("Transactiereferentie",),
        "Invoice Number": ("Factuurnummer", "Factuurreferentie"),
        "Payment Refund": ("Terugbetaling",),
        "Completed": ("Voltooid",),
        "Pending": ("In behandeling",),
        "Denied": ("Geweigerd",),
    },
    "Italian": {
        "Date": ("Data",),
        "Time": ("Orario", "Ora"),
        "TimeZone": ("Fuso orario",),
        "Type": ("Tipo",),
        "Description": ("Descrizione",),
        "Status": ("Stato",),
        "Currency": ("Valuta",),
        "Gross": ("Lordo",),
        "Fee": ("Tariffa",),
        "Net": ("Netto",),
        "Transaction ID": ("Codice transazione",),
        "Reference Txn ID": ("Codice transazione di riferimento",),
        "Invoice Number": ("N° ordine commerciante", "N. fattura pro-forma"),
        "Custom Number": ("Numero personalizzato",),
        "Payment Refund": ("Rimborso di pagamento",),
        "Completed": ("Completata",),
        "Pending": ("In sospeso",),
        "Denied": ("Negata",),
    },
}

IN_ENGLISH = {"refund": "Payment Refund", "invoice id": "Invoice Number"} | {
    word.lower(): english
    for language in LANGUAGES.values()
    for english, words in language.items()
    for word in (english, *words)
}

# PayPal has many other types and publishes no list of their translations, so they are known by
# a part of their name. These are patterns, for a name in lower case.
LIKE_A_REFUND = "refund|rückz|erstatt|rembours|reembols|devoluci|terugbeta|rimbors"
CONVERSION = "conversi|umrechnung|omrekening"
PAYMENT = "payment|zahlung|paiement|pago|betaling|pagamento"
NEVER_A_REFUND = (
    r"withdraw|deposit|transfer|\bfee\b|\bhold\b|reserve|authori[sz]ation|chargeback|dispute"
    r"|payment re(versal|lease)|bill user payment|shopping cart item"
    r"|abbuchung|gutschrift|gebühr|einbehalt|autorisierung|rückbuchung"
    r"|retrait|virement|frais|suspension|autorisation|litige"
    r"|retirada|retenci|tarifa|autorizaci|contracargo"
    r"|opname|storting|kosten|vastgehouden|autorisatie"
    r"|prelievo|trasferimento|tariffa|blocco|autorizzazione"
)
